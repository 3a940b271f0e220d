/* What dnsmasq is told about a cluster. */
#pragma once
#include "base/strbuf.h"
#include "config/cluster.h"

#define DHCP_IPXE_DIR "/usr/lib/ipxe"
#define DHCP_HOSTS_PATH "/tmp/hosts" /* as dnsmasq sees it */

/* A zeroed one is empty, and says that dnsmasq is not needed. */
struct dhcp_files {
    struct strbuf settings; /* read only when it starts */
    struct strbuf hosts;    /* read again on SIGHUP */
};

#define AUTO_DHCP_FILES AUTO(dhcp_files_free)

/* Gives the name of the head's interface that has this address, which the caller frees; or NULL. */
typedef char *dhcp_interface_fn(uint32_t address);
char *dhcp_find_interface(uint32_t address);

/* Whether the head answers this interface of the node when it boots. */
bool dhcp_serves(const struct node_config *node, const struct interface_config *interface);

/*
 * Fills *files. If the head lacks its address on a network that has something to boot, that fails
 * with -EADDRNOTAVAIL, and the files are complete for the other networks.
 */
int dhcp_describe(const struct cluster *cluster, dhcp_interface_fn *find_interface,
                  struct dhcp_files *files, struct error *err);
void dhcp_files_free(struct dhcp_files *files);

/* The address that a line of dnsmasq's log says was handed out, or 0. */
uint32_t dhcp_parse_lease(const char *line);
