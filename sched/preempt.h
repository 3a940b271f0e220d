/* Finds the fewest preemptible runs that have to go for a job to start. */
#pragma once
#include "sched/state.h"

struct victims {
    struct run **runs; /* the caller frees the array; it may be empty if enough are leaving */
    size_t count;
    int64_t gone_at; /* when all that are in the way should have left */
};

/* On success the job's resources are in sched->placement. Nothing is preempted yet. */
bool preempt_choose(struct sched *sched, const struct entry *entry, struct victims *victims);
