#include "base/units.h"
#include "base/xalloc.h"
#include "cli/drover/simulate.h"
#include "config/cluster.h"

#include <math.h>
#include <stdio.h>

/* Shorter runs count as this long, or they alone would decide the mean slowdown. */
#define SLOWDOWN_BOUND 10

struct spread {
    double mean, median, high, most; /* `high` is the 95th percentile */
};

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static double wait_of(const struct trace_job *job)
{
    return job->start - job->submit;
}

static double slowdown_of(const struct trace_job *job)
{
    return fmax(1, (double)(job->end - job->submit) / MAX(job->run_time, SLOWDOWN_BOUND));
}

static double core_seconds_of(const struct trace_job *job)
{
    return (double)job->cores * job->run_time;
}

static struct spread spread_of(const struct replay *replay,
                               double (*measure)(const struct trace_job *))
{
    AUTO_FREE double *values = xcalloc(replay->n_started, sizeof(*values));
    size_t count = 0;
    double sum = 0;

    for (size_t i = 0; i < replay->trace->n_jobs; i++)
        if (replay->trace->jobs[i].start != TRACE_NOT_STARTED)
            sum += values[count++] = measure(&replay->trace->jobs[i]);
    qsort(values, count, sizeof(*values), compare_values);
    return (struct spread){ .mean = sum / count,
                            .median = values[(count - 1) / 2],
                            .high = values[(count * 95 - 1) / 100],
                            .most = values[count - 1] };
}

static void print_wait(const char *label, double seconds)
{
    printf("%-24s%.0f s", label, seconds);
    if (seconds >= 60)
        printf(" (%s)", units_duration(llround(seconds)).text);
    putchar('\n');
}

void replay_print_report(const struct replay *replay)
{
    int64_t span = replay->last_end - replay->first_submit;
    double used = spread_of(replay, core_seconds_of).mean * replay->n_started;
    struct spread wait = spread_of(replay, wait_of), slowdown = spread_of(replay, slowdown_of);

    printf("%-24s%zu\n", "Jobs:", replay->n_started);
    printf("%-24s%s, %ju core%s\n", "Partition:", replay->partition->name, (uintmax_t)replay->cores,
           plural(replay->cores));
    printf("%-24s%s\n", "Span:", units_duration(span).text);
    printf("%-24s%.1f%%\n", "Utilisation:", 100 * used / replay->cores / span);
    print_wait("Mean wait:", wait.mean);
    print_wait("Median wait:", wait.median);
    print_wait("95% waited at most:", wait.high);
    print_wait("Longest wait:", wait.most);
    printf("%-24s%.1f\n", "Mean bounded slowdown:", slowdown.mean);
}

/* A line for each job, which is easier on the eye and on memory than a tree of millions. */
void replay_print_json(const struct replay *replay)
{
    const char *separator = "[";

    for (size_t i = 0; i < replay->trace->n_jobs; i++) {
        const struct trace_job *job = &replay->trace->jobs[i];

        if (job->start == TRACE_NOT_STARTED)
            continue;
        printf("%s\n  {\"id\": %jd, \"submit\": %jd, \"start\": %jd, \"end\": %jd, \"cores\": %u}",
               separator, (intmax_t)job->id, (intmax_t)job->submit, (intmax_t)job->start,
               (intmax_t)job->end, job->cores);
        separator = ",";
    }
    puts("\n]");
}
