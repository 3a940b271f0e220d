/* The way back from a switch in place. */
#include "head/rollout/internal.h"
#include "proto/reimage.pb-c.h"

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

void back_step(struct move *move)
{
    Pb__NodeSwitchBack request = PB__NODE_SWITCH_BACK__INIT;
    const struct node *node = move->node;

    request.fingerprint = move->record->from_fingerprint;
    request.image = move->record->from;
    /* It was never pinned to the new version, so any boot takes it back. */
    if (move_is_overdue(move) || !streq(node->boot_id, move->record->boot_id) ||
        node_has_been_down_for(node, SWITCH_PATIENCE_S))
        move_enter(move, STAGE(FAILED), move->record->detail);
    else if (node_is_up(node) && !move->asking)
        move_ask(move, &request.base, switched_back);
}
