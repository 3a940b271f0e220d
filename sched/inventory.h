/* The nodes and partitions, as the scheduler sees them. */
#pragma once
#include "sched/state.h"

/* Takes the nodes of `cluster`, keeping what is known of each. Nothing is in use afterwards. */
void inventory_configure(struct sched *sched, const struct cluster *cluster);
void inventory_free(struct sched *sched);

/* Puts the nodes in order of size, if one has changed. */
void inventory_sort(struct sched *sched);

/* Adds (+1) or takes away (-1) a share. */
void inventory_use(struct sched *sched, const struct sched_share *share, bool promise, int sign);

const struct partition *inventory_partition(const struct sched *sched, const char *name);
bool inventory_has_room(const struct sched *sched, const struct partition *partition);
const char *inventory_gpu_type(const struct node *node); /* or NULL */
