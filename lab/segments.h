/*
 * Which of the VMs' cards share a wire. Each network has a segment of its own, unless some card
 * carries it together with another, as a trunk does.
 */
#pragma once
#include "config/cluster.h"

/* The boot networks, and those that no node is on. */
#define SEGMENT_MAIN 0

/* The highest segment, for cards that carry no network. */
static inline size_t segment_spare(const struct cluster *cluster)
{
    return cluster->n_networks + 1;
}

/* The segment of each network, by its index. The caller frees it. */
size_t *segments_of_networks(const struct cluster *cluster);

size_t segment_of_card(const struct cluster *cluster, const size_t *segments,
                       const struct node_config *node, const struct interface_config *card);
