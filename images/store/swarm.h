/*
 * The nodes that hold or fetch one image, and who fetches from whom. A node's parents began before
 * it, so no two wait for each other, and only the first has to ask the head.
 */
#pragma once
#include "base/map.h"

#define SWARM_PARENTS 2
#define SWARM_SEEDS 3

/* Zeroed is empty. Its members go by their addresses. */
struct swarm {
    struct map members;
    struct map open;  /* those that can take another child, in turn */
    struct map seeds; /* those that have all of it, in turn */
    uint64_t n_joined;
};

struct swarm_list {
    uint32_t addresses[2 * SWARM_PARENTS + SWARM_SEEDS];
    size_t count;
};

/* Each of these three takes constant time, and may be repeated. */

/* Gives the node's parents, and after them some of theirs to fall back on. */
struct swarm_list swarm_fetch(struct swarm *swarm, uint32_t address);
void swarm_complete(struct swarm *swarm, uint32_t address);
void swarm_leave(struct swarm *swarm, uint32_t address);

/* Some that have all of it; others each time. */
struct swarm_list swarm_seeds(struct swarm *swarm);
