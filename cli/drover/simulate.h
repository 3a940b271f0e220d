/* The parts of `drover simulate`. Times are the trace's seconds. */
#pragma once
#include "base/util.h"

struct cluster;
struct error;
struct partition_config;

#define TRACE_NOT_STARTED (-1)

struct trace_job {
    int64_t id, submit, run_time, time_limit;
    int64_t user, group; /* -1 if not known */
    uint32_t tasks;

    /* Set by the replay. */
    int64_t start, end;
    uint32_t cores;
};

struct trace {
    struct trace_job *jobs; /* in the order of submission */
    size_t n_jobs;
    size_t n_left_out; /* records of jobs that did not run */
    int64_t epoch;     /* when second 0 was, or 0 if the trace does not say */
};

/* Reads the Standard Workload Format; "-" is stdin. The caller frees trace->jobs in any case. */
int trace_read(const char *path, struct trace *trace, struct error *err);

/* What a replay came to. */
struct replay {
    const struct trace *trace;
    const struct partition_config *partition;
    uint64_t cores; /* of the partition */
    size_t n_started, n_refused;
    char first_refusal[640];
    int64_t first_submit, last_end; /* of the jobs that started */
};

/* Runs the trace through the scheduler on nodes that are all up. */
int replay_run(const struct cluster *cluster, const struct partition_config *partition,
               struct trace *trace, struct replay *replay, struct error *err);

/* These need a replay in which some job started. */
void replay_print_report(const struct replay *replay);
void replay_print_json(const struct replay *replay);
int replay_plot(const struct replay *replay, const char *path, struct error *err);
