/* The shepherd's side of its keepers and relays. */
#pragma once
#include "launch/shepherd/shepherd.h"

struct running_step {
    Pb__StepLaunch *launch; /* NULL for the batch script */
    struct step_record *record;
    pid_t keeper, relay; /* `relay` is 0 if there is none, or no more */
    int orders;
};

int running_start_batch(struct shepherd *shepherd, struct error *err);

/* Returns the port that the step's relay listens on; the same again for a step that it knows. */
int running_start_step(struct shepherd *shepherd, const Pb__StepLaunch *launch, struct error *err);

void running_order(const struct running_step *step, const struct keeper_order *order);
void running_order_all(const struct shepherd *shepherd, const struct keeper_order *order);

/* Records the end of a keeper or a relay. Returns whether it was the batch script's keeper. */
bool running_child_ended(struct shepherd *shepherd, pid_t pid);

/* Returns whether the script's keeper has gone on standby, and so the script has ended. */
bool running_take_standby(struct shepherd *shepherd);

/* Whether that child is a keeper or a relay. */
bool running_has_child(const struct shepherd *shepherd, pid_t pid);

/* Gives a result to each step that an earlier shepherd left without one. */
void running_fail_abandoned(struct shepherd *shepherd, const struct error *why);
