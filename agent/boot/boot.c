/* Runs the stages one at a time, off the loop, and tries a failed one again. */
#include "agent/boot/boot.h"

#include "agent/boot/stages.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/workers.h"

#include <event2/event.h>

#define FIRST_RETRY_MS 500
#define LAST_RETRY_MS 30000

static void advance(struct boot *boot);

static void run_stage(void *arg)
{
    struct boot *boot = arg;

    boot->result = boot->stage->run(boot, &boot->failure);
}

static void stage_finished(void *arg)
{
    struct boot *boot = arg;

    boot->busy = false;
    boot_stage_end(boot, boot->stage->name, boot->result < 0 ? &boot->failure : NULL);
    if (boot->result < 0) {
        boot->retry_ms = MIN(MAX(2 * boot->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
        evtimer_add(boot->retry, TIMEVAL_MS(boot->retry_ms));
        agent_send_status(boot->agent);
        return;
    }
    boot->retry_ms = 0;
    advance(boot);
}

static void become_ready(struct boot *boot)
{
    struct agent *agent = boot->agent;

    agent->root = boot_root(boot);
    agent->status.hardware = boot->hardware;
    agent->status.ready = true;
    agent_send_status(agent);
    log_info("%s is ready", agent->name);
}

/*
 * A node that is stuck goes on with the newest setup, so that the admin can mend it by an apply.
 * Stages already done are not undone, so it keeps the old id, by which the head knows it as stale.
 */
static void take_newest_setup(struct boot *boot)
{
    struct agent *agent = boot->agent;
    Pb__NodeSetup *next = message_copy(&agent->setup->base);

    message_free(boot->setup);
    boot->setup = next;
    if (!*agent->setup_id)
        text_copy(agent->setup_id, sizeof(agent->setup_id), next->id);
}

static void advance(struct boot *boot)
{
    struct agent *agent = boot->agent;

    if (boot->busy || agent->status.ready)
        return;
    boot->stage = boot_next_stage(boot);
    if (!boot->stage) {
        become_ready(boot);
        return;
    }
    if (!agent->setup)
        return;
    evtimer_del(boot->retry);
    take_newest_setup(boot);
    boot_stage_begin(boot, boot->stage->name);
    agent_send_status(agent);
    boot->busy = true;
    workers_submit(agent->workers, run_stage, stage_finished, boot);
}

static void retry_due(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    advance(arg);
}

static int start(struct agent *agent, struct error *err UNUSED)
{
    struct boot *boot = boot_state(agent);

    boot->retry = evtimer_new(agent->base, retry_due, boot);
    boot_stage_begin(boot, "link");
    advance(boot);
    return 0;
}

static void setup_changed(struct agent *agent)
{
    struct boot *boot = agent->boot;

    if (!timeline_done(&boot->timeline, "link"))
        boot_stage_end(boot, "link", NULL);
    advance(boot);
}

const struct agent_module boot_agent_module = { .start = start, .setup_changed = setup_changed };
