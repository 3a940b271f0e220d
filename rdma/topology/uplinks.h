/* Finds a cluster's nodes in a subnet. */
#pragma once
#include "rdma/topology/subnet.h"

struct cluster;

/*
 * For each node, by index, the link of its adapter to a switch, or NULL. A port is known by its
 * `guid`, or else by the first word of the adapter's description. Of several adapters the first by
 * description counts, so that all nodes are judged by the same rail. The caller frees the array.
 */
const Pb__IbLink **subnet_find_uplinks(const struct subnet *subnet, const struct cluster *cluster);
