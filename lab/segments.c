#include "lab/segments.h"

#include "base/xalloc.h"

#define UNUSED_NETWORK SIZE_MAX

/* Whether the card, or the bond that it is a port of, is that interface or its parent. */
static bool carries(const struct interface_config *card, const struct interface_config *interface)
{
    return interface->network &&
           streq(card->bond ? card->bond : card->name, interface->parent ?: interface->name);
}

static void join(const struct cluster *cluster, size_t *segments, size_t a, size_t b)
{
    for (size_t i = 0; a != b && i < cluster->n_networks; i++) {
        if (segments[i] == MAX(a, b))
            segments[i] = MIN(a, b);
    }
}

static void add_card(const struct cluster *cluster, size_t *segments,
                     const struct node_config *node, const struct interface_config *card)
{
    const size_t *first = NULL;

    for (size_t i = 0; i < node->n_interfaces; i++) {
        const struct network_config *network = node->interfaces[i].network;

        if (!carries(card, &node->interfaces[i]))
            continue;

        size_t index = network - cluster->networks;

        if (segments[index] == UNUSED_NETWORK)
            segments[index] = network->boot ? SEGMENT_MAIN : index + 1;
        if (first)
            join(cluster, segments, *first, segments[index]);
        first = &segments[index];
    }
}

size_t *segments_of_networks(const struct cluster *cluster)
{
    size_t *segments = xcalloc(cluster->n_networks, sizeof(*segments));

    for (size_t i = 0; i < cluster->n_networks; i++)
        segments[i] = UNUSED_NETWORK;
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        for (size_t j = 0; j < cluster->nodes[i].n_interfaces; j++)
            add_card(cluster, segments, &cluster->nodes[i], &cluster->nodes[i].interfaces[j]);
    }
    for (size_t i = 0; i < cluster->n_networks; i++) {
        if (segments[i] == UNUSED_NETWORK)
            segments[i] = SEGMENT_MAIN;
    }
    return segments;
}

size_t segment_of_card(const struct cluster *cluster, const size_t *segments,
                       const struct node_config *node, const struct interface_config *card)
{
    for (size_t i = 0; i < node->n_interfaces; i++) {
        if (carries(card, &node->interfaces[i]))
            return segments[node->interfaces[i].network - cluster->networks];
    }
    return segment_spare(cluster);
}
