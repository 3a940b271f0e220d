/* `drover config init`, which needs no daemon. */
#include "base/address.h"
#include "base/error.h"
#include "base/strbuf.h"
#include "cli/drover/commands.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>

#define SUGGESTED_HEAD 0x0a0a0001 /* 10.10.0.1 */
#define SUGGESTED_PREFIX_LENGTH 16
#define MAX_PREFIX_LENGTH 29
#define STARTER_NODES 2

struct head_address {
    uint32_t address; /* 0 if the interface has none with room for nodes */
    unsigned prefix_length;
};

static uint32_t address_of(const struct sockaddr *address)
{
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
}

static int find_address(const char *interface, struct head_address *head, struct error *err)
{
    AUTO_STRBUF struct strbuf names = { 0 };
    struct ifaddrs *all;

    if (getifaddrs(&all) < 0)
        return error_set(err, errno, "cannot list the network interfaces: %m");
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        int family = one->ifa_addr ? one->ifa_addr->sa_family : AF_UNSPEC;

        if (family == AF_PACKET)
            strbuf_printf(&names, "%s%s", names.length ? ", " : "", one->ifa_name);
        if (family != AF_INET || !streq(one->ifa_name, interface) || head->address)
            continue;
        head->prefix_length = __builtin_popcount(address_of(one->ifa_netmask));
        if (head->prefix_length > 0 && head->prefix_length <= MAX_PREFIX_LENGTH)
            head->address = address_of(one->ifa_addr);
    }
    freeifaddrs(all);
    if (!head->address && !if_nametoindex(interface)) {
        error_record(err, ENODEV, "this machine has no interface '%s'", interface);
        return error_hint(err, "name the one that is cabled to the nodes: %s", strbuf_text(&names));
    }
    return 0;
}

/* Leaves room for switches and servers at the start of the subnet, and steps over the head. */
static uint32_t first_node_address(const struct head_address *head)
{
    uint32_t mask = ipv4_mask(head->prefix_length);
    uint32_t first = (head->address & mask) + MIN(256, (~mask + 1) / 4) + 1;

    if (head->address >= first && head->address < first + STARTER_NODES)
        return head->address + 1;
    return first;
}

static void print_starter(const struct head_address *head)
{
    struct address_text address = ipv4_text(head->address);

    printf("# Validate this file with `drover check FILE`, and put it in force with\n"
           "# `drover apply FILE`. docs/configuration.md describes every key.\n"
           "version: 1\n"
           "cluster: cluster\n"
           "# admins: {groups: [hpcadmin]}   # besides root\n"
           "\n"
           "networks:\n"
           "  # On a boot network, the head answers DHCP for the MAC addresses in this file.\n"
           "  mgmt: {subnet: %s/%u, head: %s, boot: true}\n"
           "\n"
           "# Settings that nodes share. A node's own keys win over its profiles'.\n"
           "profiles:\n"
           "  base:\n"
           "    image: default   # make it with `drover image build default`\n"
           "    # kernel_args: [console=ttyS0]\n"
           "    # mounts:\n"
           "    #   /home: {source: \"%s:/home\", type: nfs4, options: nosuid}\n"
           "\n",
           ipv4_text(head->address & ipv4_mask(head->prefix_length)).text, head->prefix_length,
           address.text, address.text);
    printf("nodes:\n"
           "  n[1-%d]:\n"
           "    profiles: [base]\n"
           "    interfaces:\n"
           "      eth0:\n"
           "        network: mgmt\n"
           "        address: %s   # counts up over the range\n"
           "        # Give a MAC address for each node, or use `drover node discover`.\n"
           "        # mac: [\"02:00:00:00:00:01\", \"02:00:00:00:00:02\"]\n"
           "\n"
           "partitions:\n"
           "  main: {nodes: \"@all\", default: true, max_time: 24h}\n",
           STARTER_NODES, ipv4_text(first_node_address(head)).text);
}

static int run_init(const struct invocation *call, struct error *err)
{
    const char *interface = command_value(call, "interface");
    struct head_address head = { 0 };

    if (!interface)
        return error_usage(err, "name the interface that is cabled to the nodes with --interface");
    if (find_address(interface, &head, err) < 0)
        return error_result(err);
    if (!head.address) {
        head = (struct head_address){ SUGGESTED_HEAD, SUGGESTED_PREFIX_LENGTH };
        fprintf(stderr,
                "drover: warning: %s has no IPv4 subnet with room for nodes; give it the one "
                "in this file with 'ip address add %s/%u dev %s'\n",
                interface, ipv4_text(head.address).text, head.prefix_length, interface);
    }
    print_starter(&head);
    return 0;
}

const struct command config_init_command = {
    .name = "init",
    .summary = "Print a starter cluster.yaml for this head. This needs no daemon.",
    .example = "drover config init --interface eth1 > cluster.yaml",
    .options = COMMAND_OPTIONS({ .name = "interface",
                                 .value = "IF",
                                 .help = "the interface that is cabled to the nodes" }),
    .run = run_init,
};
