#include "config/names.h"

#include "base/strbuf.h"
#include "config/cluster.h"

static void add_node(const struct node_config *node, struct strbuf *out)
{
    const struct interface_config *boot = node_boot_interface(node);

    strbuf_printf(out, "%s %s %s.%s\n", ipv4_text(boot->address).text, node->name, node->name,
                  boot->network->name);
    for (size_t i = 0; i < node->n_interfaces; i++) {
        const struct interface_config *interface = &node->interfaces[i];

        if (interface->address && interface != boot)
            strbuf_printf(out, "%s %s.%s\n", ipv4_text(interface->address).text, node->name,
                          interface->network->name);
        if (interface->address6)
            strbuf_printf(out, "%s %s.%s\n", interface->address6, node->name,
                          interface->network->name);
    }
}

void names_of_nodes(const struct cluster *cluster, struct strbuf *out)
{
    for (size_t i = 0; i < cluster->n_nodes; i++)
        add_node(&cluster->nodes[i], out);
}

void names_of_head(const struct cluster *cluster, const char *name, struct strbuf *out)
{
    for (size_t i = 0; i < cluster->n_networks; i++) {
        const struct network_config *network = &cluster->networks[i];

        if (network->head)
            strbuf_printf(out, "%s %s.%s\n", ipv4_text(network->head).text, name, network->name);
    }
}
