/* `drover simulate`, which needs no daemon. */
#include "cli/drover/simulate.h"

#include "base/error.h"
#include "cli/drover/commands.h"
#include "config/cluster.h"

#include <stdio.h>

static void free_trace(struct trace *trace)
{
    free(trace->jobs);
}

static int choose_partition(const struct cluster *cluster, const char *name,
                            const struct partition_config **partition, struct error *err)
{
    if (cluster->n_partitions == 0)
        return error_set(err, EINVAL, "%s has no partition for the jobs", cluster->file_name);
    *partition = name ? cluster_find_partition(cluster, name) : cluster->default_partition;
    if (!*partition && name)
        return error_set(err, EINVAL, "%s has no partition '%s'", cluster->file_name, name);
    if (!*partition)
        *partition = &cluster->partitions[0];
    return 0;
}

static void warn_of_missing_jobs(const struct replay *replay)
{
    const struct trace *trace = replay->trace;
    size_t stuck = trace->n_jobs - replay->n_refused - replay->n_started;

    if (trace->n_left_out)
        fprintf(stderr, "drover: left out %zu record%s without a whole run\n", trace->n_left_out,
                plural(trace->n_left_out));
    if (replay->n_refused)
        fprintf(stderr, "drover: warning: %zu job%s would be refused; the first is %s\n",
                replay->n_refused, plural(replay->n_refused), replay->first_refusal);
    if (stuck)
        fprintf(stderr, "drover: warning: %zu job%s would never start within the quotas\n", stuck,
                plural(stuck));
}

static int run_simulate(const struct invocation *call, struct error *err)
{
    const char *config_path = command_value(call, "config");
    const char *trace_path = command_value(call, "trace");
    const char *plot_path = command_value(call, "plot");
    AUTO_CLUSTER struct cluster *cluster = NULL;
    AUTO(free_trace) struct trace trace = { 0 };
    const struct partition_config *partition = NULL;
    struct replay replay;

    if (!config_path || !trace_path)
        return error_usage(err, "simulate needs --config FILE and --trace FILE");
    if (cluster_load(config_path, &cluster, err) < 0 ||
        choose_partition(cluster, command_value(call, "partition"), &partition, err) < 0 ||
        trace_read(trace_path, &trace, err) < 0 ||
        replay_run(cluster, partition, &trace, &replay, err) < 0)
        return error_result(err);
    warn_of_missing_jobs(&replay);
    if (replay.n_started == 0)
        return error_set(err, EINVAL, "no job of %s can run in partition '%s'", trace_path,
                         partition->name);
    if (plot_path && replay_plot(&replay, plot_path, err) < 0)
        return error_result(err);
    if (command_flag(call, "json"))
        replay_print_json(&replay);
    else
        replay_print_report(&replay);
    return 0;
}

const struct command simulate_command = {
    .name = "simulate",
    .summary = "Replay a workload through the scheduler. This needs no daemon.",
    .example = "drover simulate --config cluster.yaml --trace jobs.swf --plot use.svg",
    .options = COMMAND_OPTIONS(
        { .name = "config", .value = "FILE", .help = "the cluster and its policy" },
        { .name = "trace",
          .value = "FILE",
          .help = "the jobs, in the Standard Workload Format; - for stdin" },
        { .name = "partition",
          .value = "NAME",
          .help = "where they run; otherwise in the default partition, or else the first" },
        { .name = "plot", .value = "FILE", .help = "draw the use over time, as SVG" },
        { .name = "json", .help = "print each job's times as JSON, in place of the report" }),
    .run = run_simulate,
};
