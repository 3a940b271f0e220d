/* One card by itself, as a node needs before it has its setup. Addresses are in host byte order. */
#pragma once
#include "base/util.h"

struct error;

struct ethernet_plan {
    const char *name;
    const char *mac;  /* picks the card, which is renamed; empty to go by the name */
    uint32_t address; /* or 0 */
    unsigned prefix_length;
    unsigned mtu; /* 0 leaves it alone */
};

/*
 * Brings the card to that state, and up. One that has the name now gets another. It may be called
 * again. Fails with -ENODEV, listing the cards that there are, if this one is not among them.
 */
int ethernet_configure(const struct ethernet_plan *plan, struct error *err);

/* Adds or replaces a route. A prefix length of 0 is the default route. */
int ethernet_add_route(const char *name, uint32_t subnet, unsigned prefix_length, uint32_t gateway,
                       struct error *err);

/* Fails with -ETIMEDOUT if the interface has no link by then. */
int ethernet_wait_for_link(const char *name, int64_t timeout_ms, struct error *err);
