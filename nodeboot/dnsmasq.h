/* Keeps a dnsmasq running, without privileges, for no longer than its caller lives. */
#pragma once
#include "nodeboot/dhcp.h"

struct event_base;

/* Its files go into the folder `dir`. `leased` is told of each address that it hands out. */
struct dnsmasq *dnsmasq_new(struct event_base *base, const char *dir,
                            void (*leased)(uint32_t address, void *arg), void *arg);

/*
 * Takes over the files. It starts, stops or restarts dnsmasq only if the settings have changed
 * or a leased address goes to another MAC, and otherwise has it read the hosts again, if they have.
 */
void dnsmasq_configure(struct dnsmasq *dnsmasq, struct dhcp_files *files);

/* Why it is not running, although it should be; or NULL. */
const char *dnsmasq_problem(const struct dnsmasq *dnsmasq);

/* For when the loop has ended for good. */
void dnsmasq_kill(struct dnsmasq *dnsmasq);
