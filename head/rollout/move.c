/*
 * Takes one node through its stages. Each step looks only at the stored record and at the node, and
 * may run any number of times, so a restart of the head or of the agent needs nothing special.
 */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "head/db.h"
#include "head/jobs/image.h"
#include "head/node_setup.h"
#include "head/rollout/internal.h"
#include "proto/conn.h"
#include "proto/reimage.pb-c.h"

#define RESTART_PATIENCE_S 5 /* an agent that restarts does not make its node one that is away */
#define SWITCH_PATIENCE_S 60
#define HEARTBEAT_ALLOWANCE_S 10

struct ticket {
    struct head *head;
    char *name;
    uint64_t epoch;
    move_reply_fn *answered;
};

static struct ticket *ticket_new(struct move *move, move_reply_fn *answered)
{
    const struct ticket ticket = { move->rollout->head, xstrdup(move->name), move->epoch,
                                   answered };

    move->asking = true;
    return xmemdup(&ticket, sizeof(ticket));
}

/* Frees the ticket. NULL if the move has gone on without it. */
static struct move *ticket_redeem(struct ticket *ticket)
{
    struct move *move = map_get(&ticket->head->rollouts->by_node, ticket->name);
    bool valid = move && move->epoch == ticket->epoch;

    free(ticket->name);
    free(ticket);
    if (!valid)
        return NULL;
    move->asking = false;
    return move;
}

static void on_reply(const struct frame *reply, void *arg)
{
    move_reply_fn *answered = ((struct ticket *)arg)->answered;
    struct move *move = ticket_redeem(arg);

    if (move && reply) {
        answered(move, reply);
        move_step(move);
    }
}

void move_ask(struct move *move, const ProtobufCMessage *request, move_reply_fn *answered)
{
    conn_call(move->node->link, request, on_reply, ticket_new(move, answered));
}

static void on_saved(void *ticket)
{
    struct move *move = ticket_redeem(ticket);

    if (move)
        move_step(move);
}

static const char *activity(const struct move *move)
{
    switch (move->record->stage) {
    case STAGE(DRAINING):
        return "waiting for its jobs to end";
    case STAGE(SWITCHING):
        return "switching in place";
    case STAGE(REBOOTING):
        return "rebooting";
    case STAGE(CHECKING):
        return "running its checks";
    default:
        return "going back";
    }
}

void move_hold(struct move *move)
{
    AUTO_FREE char *reason =
        xasprintf("rollout %" PRIu64 ": %s", move->rollout->record->id, activity(move));

    if (move->node)
        node_hold(move->node, NODE_HOLD_ROLLOUT, move_holds_node(move) ? reason : NULL);
}

void move_settle_node(struct node *node)
{
    const struct move *move = move_of(node);
    const Pb__NodeSettle settle = PB__NODE_SETTLE__INIT;

    if (!node->link || !node->status || !node->status->unsettled)
        return;
    if (move && (move_holds_node(move) || (move->record->stage < STAGE(DRAINING) &&
                                           move->rollout->record->state <= ROLLOUT(DONE))))
        return;
    conn_notify(node->link, &settle.base);
}

void move_enter(struct move *move, Pb__MoveStage stage, const char *detail)
{
    struct head *head = move->rollout->head;
    Pb__MoveRecord *record = move->record;

    record->stage = stage;
    field_take_text(&record->detail, detail ? text_printable(xstrdup(detail)) : NULL);
    move->epoch = ++head->rollouts->last_serial;
    move->asking = move->ordered = move->mid_boot = false;
    move->stuck_ms = 0;
    if (move_is_under_way(move)) {
        field_set_text(&record->boot_id, move->node->boot_id);
        record->due_ms = clock_wall_ms() + move->rollout->record->timeout_s * 1000;
    }
    move_save(move);
    /* The node is told nothing that a restarted head would not know of. */
    if (move_is_under_way(move))
        db_after_commit(head->db, on_saved, ticket_new(move, NULL));
    move_hold(move);
    if (move->node)
        move_settle_node(move->node);
}

void move_pin(struct move *move)
{
    struct head *head = move->rollout->head;
    struct image_version *to = catalog_lookup(head, move->record->to);

    if (to)
        catalog_pin(head, move->name, to);
    move->record->pinned = true;
}

const struct node *move_undoable_on(const struct move *move)
{
    const struct head *head = move->rollout->head;
    const Pb__MoveRecord *record = move->record;

    if (!record->pinned || !record->from || !record->to ||
        image_ref_equal(record->from, record->to) ||
        move->rollout->record->state == ROLLOUT(UNDONE))
        return NULL;

    const struct image_version *pinned = catalog_pinned(head, move->name);

    return pinned && pinned == catalog_lookup(head, record->to) ? nodes_find(head, move->name)
                                                                : NULL;
}

void move_fail(struct move *move, const char *format, ...)
{
    Pb__MoveRecord *record = move->record;
    struct image_version *from = catalog_lookup(move->rollout->head, record->from);
    va_list args;

    va_start(args, format);
    AUTO_FREE char *why = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *failure =
        xasprintf("%s%s: %s", record->canary ? "the canary " : "", move->name, why);

    if (record->pinned && from)
        catalog_pin(move->rollout->head, move->name, from);
    record->pinned = false;
    if (record->trial != TRIAL(NO_TRIAL))
        record->trial = TRIAL(FALLEN_BACK);
    move_enter(move, move_is_under_way(move) ? STAGE(RETURNING) : STAGE(FAILED), why);
    if (move->rollout->record->state <= ROLLOUT(DONE))
        rollout_set_state(move->rollout, ROLLOUT(FAILED), failure);
}

static bool has_been_down_for(const struct node *node, int64_t seconds)
{
    /* It may have been silent for long before it counted as down. */
    int64_t silent_s = (clock_steady_ms() - node->heard_ms) / 1000 - HEARTBEAT_ALLOWANCE_S;

    return node->state == NODE_DOWN &&
           (!*node->boot_id || MAX(time(NULL) - node->state_since, silent_s) >= seconds);
}

/* Returns whether it is up. */
static bool await_node(struct move *move)
{
    const struct node *node = move->node;
    bool booting =
        node->state == NODE_BOOTING && (!node->link || !node->status || !node->status->ready);

    if (has_been_down_for(node, RESTART_PATIENCE_S) || booting) {
        move->record->way = WAY(AT_BOOT);
        move->record->canary = false;
        field_set_text(&move->record->why, "it was not up");
        move_enter(move, STAGE(AWAY), NULL);
    }
    return node_is_up(node);
}

static void planned(const struct plan *plan, void *ticket)
{
    struct move *move = ticket_redeem(ticket);

    if (move && plan->failure)
        move_fail(move, "%s", plan->failure->cause);
    if (!move || plan->way == WAY(UNKNOWN))
        return;

    Pb__MoveRecord *record = move->record;

    move_take_plan(move, plan);
    if (plan->kernels_differ && record->from && record->to)
        store_note_break(move->rollout->head, record->from, record->to);
    if (plan->way == WAY(NONE)) {
        move_pin(move);
        move_enter(move, STAGE(DONE), NULL);
        return;
    }
    /* A node that was away has come back with the old version. */
    if (move->rollout->record->state == ROLLOUT(DONE))
        rollout_set_state(move->rollout, ROLLOUT(RUNNING), NULL);
    /* A reboot would lose what was fetched. */
    if (way_reboots(plan->way) || image_ref_equal(node_mounted_image(move->node), record->to))
        move_enter(move, STAGE(QUEUED), NULL);
    else
        move_enter(move, record->to ? STAGE(FETCHING) : STAGE(QUEUED), NULL);
    move_step(move);
}

static void prefetched(struct move *move, const struct frame *reply)
{
    AUTO_MESSAGE Pb__ImagePrefetched *news = NULL;
    struct error err;

    if (frame_unpack(reply, &pb__image_prefetched__descriptor, &news, &err) < 0) {
        move_fail(move, "it cannot fetch the new version: %s", err.cause);
    } else if (news->done) {
        move_enter(move, STAGE(QUEUED), NULL);
    } else {
        /* In tens, so that many nodes fold into few lines. */
        field_take_text(&move->record->detail,
                        text_printable(xasprintf("%u%%%s%s", news->percent / 10 * 10,
                                                 *news->problem ? ", " : "", news->problem)));
        rollout_touch(move->rollout);
    }
}

static void fetch_ahead(struct move *move)
{
    Pb__ImagePrefetch request = PB__IMAGE_PREFETCH__INIT;

    request.image = move->record->to;
    move_ask(move, &request.base, prefetched);
}

static void begin(struct move *move)
{
    Pb__MoveRecord *record = move->record;

    record->was_unhealthy = move->node->fault != NULL;
    record->by_firmware = record->way == WAY(FIRMWARE);
    record->trial = way_reboots(record->way) ? TRIAL(OFFERED) : TRIAL(NO_TRIAL);
    move_enter(move, way_reboots(record->way) ? STAGE(REBOOTING) : STAGE(SWITCHING), NULL);
}

static void drain(struct move *move)
{
    const Pb__RolloutRecord *rollout = move->rollout->record;

    if (rollout->deadline && time(NULL) >= rollout->deadline)
        jobs_evict(move->node, NULL, INT64_MAX);
    if (jobs_busy_until(move->node) == 0)
        begin(move);
}

void move_admit(struct move *move, bool canary)
{
    move->record->canary = canary;
    if (move->record->way == WAY(IN_PLACE)) {
        begin(move);
        return;
    }
    move_enter(move, STAGE(DRAINING), NULL);
    drain(move);
}

static void switched(struct move *move, const struct frame *reply)
{
    struct error err;

    if (frame_unpack(reply, &pb__ok__descriptor, NULL, &err) < 0)
        move_fail(move, "%s", err.cause);
    else
        move_enter(move, STAGE(CHECKING), NULL);
}

static void order_switch(struct move *move)
{
    AUTO_MESSAGE Pb__NodeSetup *setup = node_setup(move->node, false);
    Pb__NodeSwitch request = PB__NODE_SWITCH__INIT;

    if (move->record->to) {
        message_free(setup->image);
        setup->image = message_copy(&move->record->to->base);
    }
    request.setup = setup;
    move_ask(move, &request.base, switched);
}

static void checked(struct move *move, const struct frame *reply)
{
    Pb__MoveRecord *record = move->record;
    struct error err;
    const char *failure =
        frame_unpack(reply, &pb__ok__descriptor, NULL, &err) < 0 ? err.cause : move->node->fault;

    /* A node that was unhealthy anyway says nothing against the version, and nothing for it. */
    if (failure && !record->was_unhealthy) {
        move_fail(move, "%s", failure);
        return;
    }
    record->proves = !failure;
    record->trial = TRIAL(NO_TRIAL);
    move_pin(move);
    move_enter(move, STAGE(DONE), failure ? "it is unhealthy, as it was before" : NULL);
}

void move_give_up(struct move *move, const char *outcome)
{
    AUTO_FREE char *detail = xasprintf("%s; %s", move->record->detail, outcome);

    move_enter(move, STAGE(FAILED), detail);
}

static void checked_again(struct move *move, UNUSED const struct frame *reply)
{
    move_give_up(move, "it is back as it was");
}

static bool is_flapping(const struct node *node)
{
    const Pb__Health *health = node->status->health;

    for (size_t i = 0; health && i < health->n_checks; i++) {
        if (health->checks[i]->flapping)
            return true;
    }
    return false;
}

static void switched_back(struct move *move, const struct frame *reply)
{
    Pb__HealthRun check = PB__HEALTH_RUN__INIT;
    struct error err;

    if (frame_unpack(reply, &pb__ok__descriptor, NULL, &err) < 0) {
        AUTO_FREE char *outcome = xasprintf("it cannot go back, so it is drained: %s", err.cause);

        if (!move->node->drain_reason)
            node_drain(move->node, "a reimage failed, and could not be taken back");
        move_give_up(move, outcome);
        return;
    }
    /* Having been the canary for several bad versions is not the node's fault. */
    check.forget = !move->record->was_unhealthy && is_flapping(move->node);
    move_ask(move, &check.base, checked_again);
}

static bool is_overdue(const struct move *move)
{
    return clock_wall_ms() > move->record->due_ms;
}

static void go_back_in_place(struct move *move)
{
    Pb__NodeSwitchBack request = PB__NODE_SWITCH_BACK__INIT;
    const struct node *node = move->node;

    request.fingerprint = move->record->from_fingerprint;
    request.image = move->record->from;
    /* It was never pinned to the new version, so any boot takes it back. */
    if (is_overdue(move) || !streq(node->boot_id, move->record->boot_id) ||
        has_been_down_for(node, SWITCH_PATIENCE_S))
        move_enter(move, STAGE(FAILED), move->record->detail);
    else if (node_is_up(node) && !move->asking)
        move_ask(move, &request.base, switched_back);
}

static void switch_or_check(struct move *move)
{
    const Pb__HealthRun check = PB__HEALTH_RUN__INIT;
    Pb__MoveRecord *record = move->record;
    const struct node *node = move->node;
    bool lost =
        !streq(node->boot_id, record->boot_id) || has_been_down_for(node, SWITCH_PATIENCE_S);

    if (lost && (record->canary || way_reboots(record->way)))
        move_fail(move, "it went down while %s", activity(move));
    else if (lost)
        move_enter(move, STAGE(PLANNING), NULL);
    else if (is_overdue(move))
        move_fail(move, "it was still %s after %s", activity(move),
                  units_duration(move->rollout->record->timeout_s).text);
    else if (!node_is_up(node) || move->asking)
        return;
    else if (record->stage == STAGE(SWITCHING))
        order_switch(move);
    else
        move_ask(move, &check.base, checked);
}

static void step_before_start(struct move *move)
{
    if (move->rollout->record->state > ROLLOUT(DONE) || !await_node(move) || move->asking)
        return;
    if (move->record->stage == STAGE(PLANNING))
        plan_node(move->node, move->record->to, planned, ticket_new(move, NULL));
    else if (move->record->stage == STAGE(FETCHING))
        fetch_ahead(move);
    else if (move->record->stage == STAGE(DRAINING))
        drain(move);
}

void move_step(struct move *move)
{
    Pb__MoveRecord *record = move->record;

    if (!move->node)
        return;
    switch (record->stage) {
    case STAGE(SWITCHING):
    case STAGE(CHECKING):
        switch_or_check(move);
        break;
    case STAGE(REBOOTING):
        trial_step_rebooting(move);
        break;
    case STAGE(RETURNING):
        (way_reboots(record->way) ? trial_step_returning : go_back_in_place)(move);
        break;
    case STAGE(AWAY):
        if (node_is_up(move->node))
            move_enter(move, STAGE(PLANNING), NULL);
        break;
    case STAGE(FAILED):
        if (record->trial != TRIAL(NO_TRIAL) && node_is_up(move->node)) {
            record->trial = TRIAL(NO_TRIAL);
            move_save(move);
        }
        break;
    default:
        if (record->stage <= STAGE(DRAINING))
            step_before_start(move);
    }
}
