/* What stops a job, as Slurm names it and in words. */
#pragma once
#include "sched/state.h"

struct strbuf;

const char *obstacle_reason(enum obstacle obstacle);

/* For a job of the lane with that time limit. */
void obstacle_describe(const struct sched *sched, enum obstacle obstacle, const struct lane *lane,
                       int64_t time_limit, struct strbuf *out);
