/*
 * A script's keeper between two jobs. Forking a new one, and ending it, would cost a third as much
 * again as an empty script does.
 */
#pragma once
#include "launch/shepherd/keeper.h"

/* The keeper's side. `setup` describes the job that it has, and may point to the other members. */
struct standby {
    struct keeper_setup setup;
    struct sandbox sandbox;
    Pb__ShepherdSetup *loaded;
    char cgroup[256];
};

/* Lets go of the last job, tells the shepherd, and waits. Returns false if no other job comes. */
bool standby_await(struct standby *standby);

/* The shepherd's side. Once `orders` is readable: whether the keeper is on standby, or exiting. */
bool standby_reached(int orders);
/* Hands it the job in that folder of the spool. Returns false if the keeper has gone. */
bool standby_wake(int orders, const char *folder, const char *cgroup, int claim,
                  const struct sandbox *sandbox);
