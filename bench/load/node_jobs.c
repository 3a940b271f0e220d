#include "base/clock.h"
#include "base/error.h"
#include "base/xalloc.h"
#include "bench/load/node.h"
#include "proto/launch.pb-c.h"

#include <event2/event.h>

/* Jobs end all the time, and long before their limits, so that backfill never rests. */
#define SHORTEST_RUN_MS 10000
#define LONGEST_RUN_MS 300000

struct fake_job {
    struct fake_node *node;
    Pb__Attempt attempt;
    struct event *end; /* on the script's node */
    int64_t start_ms;
    bool ended, reported;
};

static void on_recorded(const struct frame *reply, void *arg)
{
    struct fake_job *job = arg;

    job->reported = false;
    if (!reply)
        return;
    map_remove_id(&job->node->jobs, job->attempt.job);
    if (job->end)
        event_free(job->end);
    free(job);
}

static void report(struct fake_job *job)
{
    Pb__JobResult result = PB__JOB_RESULT__INIT;
    Pb__Outcome script = PB__OUTCOME__INIT;

    if (!job->ended || job->reported || !job->node->synced)
        return;
    script.start_ms = job->start_ms;
    script.end_ms = clock_wall_ms();
    result.attempt = &job->attempt;
    result.started = true;
    result.batch = job->end ? &script : NULL;
    job->reported = true;
    conn_call(job->node->conn, &result.base, on_recorded, job);
}

static void on_end(UNUSED int fd, UNUSED short what, void *arg)
{
    struct fake_job *job = arg;

    job->ended = true;
    report(job);
}

static struct fake_job *hold(struct fake_node *node, const Pb__Attempt *attempt)
{
    struct fake_job *job = map_get_id(&node->jobs, attempt->job);

    if (!job) {
        job = xmalloc(sizeof(*job));
        *job = (struct fake_job){ node, PB__ATTEMPT__INIT, .start_ms = clock_wall_ms() };
        job->attempt.job = attempt->job;
        job->attempt.number = attempt->number;
        map_put_id(&node->jobs, attempt->job, job);
    }
    return job;
}

static void launch(struct fake_node *node, const Pb__JobLaunch *message)
{
    struct fake_job *job = hold(node, message->attempt);
    const long run_ms = SHORTEST_RUN_MS + arc4random_uniform(LONGEST_RUN_MS - SHORTEST_RUN_MS);

    if (message->batch && !job->end) {
        job->end = evtimer_new(node->crowd->base, on_end, job);
        evtimer_add(job->end, TIMEVAL_MS(run_ms));
    }
}

bool fake_jobs_take(struct fake_node *node, const struct frame *frame)
{
    AUTO_MESSAGE void *message = NULL;
    struct error other;

    if (frame_unpack(frame, &pb__job_launch__descriptor, &message, &other) == 0)
        launch(node, message);
    else if (frame_unpack(frame, &pb__job_end__descriptor, &message, &other) == 0)
        on_end(-1, 0, hold(node, ((Pb__JobEnd *)message)->attempt));
    return message != NULL;
}

void fake_jobs_sync(struct fake_node *node, conn_reply_fn *done)
{
    AUTO_FREE Pb__JobSync__Held *held = xcalloc(map_count(&node->jobs), sizeof(*held));
    AUTO_FREE Pb__JobSync__Held **pointers = xcalloc(map_count(&node->jobs), sizeof(*pointers));
    Pb__JobSync sync = PB__JOB_SYNC__INIT;
    struct fake_job *job;

    sync.held = pointers;
    for (struct map_cursor at = map_start(&node->jobs); (job = map_next(&at)); sync.n_held++) {
        pointers[sync.n_held] = &held[sync.n_held];
        pb__job_sync__held__init(&held[sync.n_held]);
        held[sync.n_held].attempt = &job->attempt;
    }
    conn_call(node->conn, &sync.base, done, node);
}

void fake_jobs_report(struct fake_node *node)
{
    struct fake_job *job;

    for (struct map_cursor at = map_start(&node->jobs); (job = map_next(&at));)
        report(job);
}
