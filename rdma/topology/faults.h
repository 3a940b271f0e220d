/* What is wrong with a subnet's links. */
#pragma once
#include "base/strlist.h"
#include "rdma/topology/subnet.h"

/* Adds, as dead, the links of `before` whose ports are both empty now. */
void subnet_mark_dead(struct subnet *subnet, const struct subnet *before);

/*
 * Marks the links that are slower than their peers: the others of their kind, between switches or
 * to adapters, on the same switch. So generations may be mixed, switch by switch.
 */
void subnet_mark_slow(struct subnet *subnet);

/* Appends a phrase for each thing that is wrong with the link. */
void subnet_link_faults(const struct subnet *subnet, const Pb__IbLink *link,
                        struct strlist *faults);
