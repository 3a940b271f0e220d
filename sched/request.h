/* What a request means in its partition, and why it may be impossible. Failures are -EINVAL. */
#pragma once
#include "sched/state.h"

/* Fills in the nodes that the shape may use and those that it must. */
int request_select_nodes(const struct sched *sched, struct shape *shape, struct error *err);

/* Fills in its numbers of nodes, tasks and GPUs. */
int request_count(struct shape *shape, struct error *err);

/* Names the limit that a shape breaks, given that it does not fit on an empty cluster. */
int request_explain_misfit(const struct sched *sched, const struct shape *shape, struct error *err);

/* The partitions that the request names, each once, or else the one that it gets by default. */
void request_partitions(const struct sched *sched, const struct sched_request *request,
                        struct strlist *names);

/* Its time limit in that partition, which may be NULL. */
int64_t request_time_limit(const struct sched_request *request, const struct partition *partition);
