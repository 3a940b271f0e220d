#include "nodeboot/dhcp.h"

#include "base/error.h"
#include "base/site.h"
#include "base/xalloc.h"
#include "nodeboot/ipxe.h"

#include <ifaddrs.h>
#include <netinet/in.h>

static const char common_settings[] =
    "# Written by droverd, which replaces it.\n"
    "log-facility=-\n"
    "pid-file=\n"
    "bind-dynamic\n"
    "except-interface=lo\n"
    "quiet-ra\n"
    "quiet-tftp\n"
    /* A node has its address on its kernel command line, so leases need no record. */
    "leasefile-ro\n"
    "dhcp-lease-max=1000000\n"
    "dhcp-hostsfile=" DHCP_HOSTS_PATH "\n"
    "dhcp-ignore=tag:!known\n"
    "dhcp-ignore-clid\n"
    "dhcp-no-override\n"
    "no-ping\n"
    "dhcp-option=option:router\n"
    /* iPXE need not wait for a proxy DHCP server. */
    "dhcp-option=encap:175,176,1b\n"
    "dhcp-userclass=set:ipxe,iPXE\n"
    "dhcp-match=set:uefi,option:client-arch,7\n"
    "dhcp-match=set:uefi,option:client-arch,9\n"
    "dhcp-boot=tag:!ipxe,tag:!uefi,undionly.kpxe\n"
    "dhcp-boot=tag:!ipxe,tag:uefi,snponly.efi\n"
    "enable-tftp\n"
    "tftp-root=" DHCP_IPXE_DIR "\n"
    "tftp-no-fail\n"
    "tftp-max=4096\n";

char *dhcp_find_interface(uint32_t address)
{
    struct ifaddrs *all = NULL;
    char *name = NULL;

    getifaddrs(&all);
    for (const struct ifaddrs *one = all; one && !name; one = one->ifa_next) {
        const struct sockaddr_in *own = (const struct sockaddr_in *)one->ifa_addr;

        /* An alias is reported as eth0:1. */
        if (own && own->sin_family == AF_INET && ntohl(own->sin_addr.s_addr) == address)
            name = xstrndup(one->ifa_name, strcspn(one->ifa_name, ":"));
    }
    freeifaddrs(all);
    return name;
}

bool dhcp_serves(const struct node_config *node, const struct interface_config *interface)
{
    return node->netboot && *interface->mac && interface->network && interface->network->boot;
}

static void describe_hosts(const struct cluster *cluster, const struct network_config *network,
                           struct strbuf *out)
{
    for (const struct node_config *node = cluster->nodes; node < cluster->nodes + cluster->n_nodes;
         node++) {
        for (size_t i = 0; i < node->n_interfaces; i++) {
            const struct interface_config *interface = &node->interfaces[i];

            if (interface->network == network && dhcp_serves(node, interface))
                strbuf_printf(out, "%s,%s\n", interface->mac, ipv4_text(interface->address).text);
        }
    }
}

static void describe_network(const struct network_config *network, size_t tag,
                             const char *interface, struct strbuf *out)
{
    strbuf_printf(out, "interface=%s\n", interface);
    /* The shortest lease there is, so that a replaced machine soon gets the old one's address. */
    strbuf_printf(out, "dhcp-range=set:net%zu,%s,static,%s,2m\n", tag,
                  ipv4_text(network->subnet).text,
                  ipv4_text(ipv4_mask(network->prefix_length)).text);
    strbuf_printf(out, "dhcp-boot=tag:ipxe,tag:net%zu,http://%s:%d" IPXE_START_PATH ",,%s\n", tag,
                  ipv4_text(network->head).text, SITE_PORT_BOOT, ipv4_text(network->head).text);
    /* iPXE waits 16 s for an IPv6 router. A lifetime of 0 answers it, and offers no route. */
    strbuf_printf(out, "dhcp-range=::,constructor:%s,ra-only\nra-param=%s,0,0\n", interface,
                  interface);
}

static bool head_is_name_server(const struct network_config *network)
{
    for (size_t i = 0; i < network->n_dns; i++) {
        if (network->dns[i] == network->head)
            return true;
    }
    return false;
}

int dhcp_describe(const struct cluster *cluster, dhcp_interface_fn *find_interface,
                  struct dhcp_files *files, struct error *err)
{
    bool serves_names = false;
    int result = 0;

    for (size_t i = 0; i < cluster->n_networks; i++) {
        const struct network_config *network = &cluster->networks[i];
        size_t before = files->hosts.length;

        describe_hosts(cluster, network, &files->hosts);
        if (files->hosts.length == before)
            continue;

        AUTO_FREE char *interface = find_interface(network->head);

        if (!interface) {
            error_set(err, EADDRNOTAVAIL,
                      "no node can boot on the network %s: the head does not have the address %s",
                      network->name, ipv4_text(network->head).text);
            result = error_hint(err, "add it to the head's interface there, or correct 'head'");
            continue;
        }
        if (!files->settings.length)
            strbuf_puts(&files->settings, common_settings);
        describe_network(network, i, interface, &files->settings);
        serves_names |= head_is_name_server(network);
    }
    if (files->settings.length && !serves_names)
        strbuf_puts(&files->settings, "port=0\n");
    return result;
}

void dhcp_files_free(struct dhcp_files *files)
{
    strbuf_free(&files->settings);
    strbuf_free(&files->hosts);
}

/* "dnsmasq-dhcp[7]: DHCPACK(eth0) 10.0.0.2 02:00:00:00:00:01" */
uint32_t dhcp_parse_lease(const char *line)
{
    const char *ack = strstr(line, ": DHCPACK("), *end = ack ? strstr(ack, ") ") : NULL;
    AUTO_FREE char *word = end ? xstrndup(end + 2, strcspn(end + 2, " ")) : NULL;
    struct error ignored;
    uint32_t address;

    return word && ipv4_parse(word, &address, &ignored) == 0 ? address : 0;
}
