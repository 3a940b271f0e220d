#include "rdma/topology/opensm.h"

#include "base/strbuf.h"
#include "config/cluster.h"

#include <inttypes.h>

#define HEADING "# Made by Drover from the networks of cluster.yaml.\n"
#define IPOIB_HEADER_SIZE 4
#define MTU_CODE_2048 4
#define MTU_CODE_4096 5

/* Returns false if an interface on the network does not say which port it is. */
static bool list_ports(const struct cluster *cluster, const struct network_config *network,
                       struct strbuf *out)
{
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        const struct node_config *node = &cluster->nodes[i];

        for (size_t j = 0; j < node->n_interfaces; j++) {
            const struct interface_config *port = &node->interfaces[j];

            if (port->network != network)
                continue;
            if (port->parent)
                port = node_find_interface(node, port->parent);
            if (!port || !port->guid)
                return false;
            strbuf_printf(out, ",\n    0x%016" PRIx64 "=full", port->guid);
        }
    }
    return true;
}

static void add_partition(const struct cluster *cluster, const struct network_config *network,
                          struct strbuf *out)
{
    AUTO_STRBUF struct strbuf ports = { 0 };
    /* In connected mode a large MTU is the interface's own matter, not its multicast group's. */
    const bool large =
        network->mtu > 2048 - IPOIB_HEADER_SIZE && !streq(network->mode, "connected");

    strbuf_printf(out, "%s=0x%04x, ipoib, mtu=%d, sl=%u : SELF=full", network->name,
                  network->pkey & ~PKEY_FULL_MEMBER, large ? MTU_CODE_4096 : MTU_CODE_2048,
                  network->service_level);
    if (network->pkey != PKEY_DEFAULT && list_ports(cluster, network, &ports))
        strbuf_printf(out, "%s;\n", strbuf_text(&ports));
    else
        strbuf_puts(out, ", ALL=full;\n");
}

void opensm_partitions(const struct cluster *cluster, struct strbuf *out)
{
    bool has_default = false;

    strbuf_puts(out, HEADING);
    for (size_t i = 0; i < cluster->n_networks; i++) {
        const struct network_config *network = &cluster->networks[i];

        if (network->type == NETWORK_INFINIBAND) {
            add_partition(cluster, network, out);
            has_default |= network->pkey == PKEY_DEFAULT;
        }
    }
    /* Without a rule, ports are limited members of it, and MPI's first P_Key reaches no one. */
    if (!has_default)
        strbuf_puts(out, "Default=0x7fff, ipoib : SELF=full, ALL=full;\n");
}

void opensm_qos_policy(const struct cluster *cluster, struct strbuf *out)
{
    strbuf_puts(out, HEADING "qos-ulps\n    default : 0\n");
    for (size_t i = 0; i < cluster->n_networks; i++) {
        const struct network_config *network = &cluster->networks[i];

        if (network->type == NETWORK_INFINIBAND && network->service_level)
            strbuf_printf(out, "    any, pkey 0x%04x : %u\n", network->pkey & ~PKEY_FULL_MEMBER,
                          network->service_level);
    }
    strbuf_puts(out, "end-qos-ulps\n");
}
