#include "rdma/topology/uplinks.h"

#include "base/hostlist.h"
#include "base/xalloc.h"
#include "config/cluster.h"

static const struct node_config *node_described(const struct cluster *cluster, const char *text)
{
    AUTO_FREE char *host = xstrndup(text, strcspn(text, " "));
    const struct node_config *node = cluster_find_node(cluster, host);

    *strchrnul(host, '.') = '\0';
    return node ? node : cluster_find_node(cluster, host);
}

static const char *description_at(const struct subnet *subnet, const Pb__IbLink *link)
{
    return subnet_device(subnet, link->b->device)->description;
}

const Pb__IbLink **subnet_find_uplinks(const struct subnet *subnet, const struct cluster *cluster)
{
    const Pb__IbLink **uplinks = xcalloc(cluster->n_nodes + 1, sizeof(const Pb__IbLink *));
    struct map by_guid = { 0 };

    for (size_t i = 0; i < cluster->n_nodes; i++) {
        for (size_t j = 0; j < cluster->nodes[i].n_interfaces; j++) {
            if (cluster->nodes[i].interfaces[j].guid)
                map_put_id(&by_guid, cluster->nodes[i].interfaces[j].guid, &cluster->nodes[i]);
        }
    }
    for (size_t i = 0; i < subnet->all->n_links; i++) {
        const Pb__IbLink *link = subnet->all->links[i];

        if (!subnet_is_switch(subnet, link->a) || subnet_is_switch(subnet, link->b))
            continue;

        const char *description = description_at(subnet, link);
        const struct node_config *node = map_get_id(&by_guid, link->b->guid);

        node = node ? node : node_described(cluster, description);
        if (node &&
            (!uplinks[node->index] ||
             hostlist_compare(description, description_at(subnet, uplinks[node->index])) < 0))
            uplinks[node->index] = link;
    }
    map_free(&by_guid, NULL);
    return uplinks;
}
