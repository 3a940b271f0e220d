/* Which of a step's tasks have ended and how, and the lines that say so. */
#pragma once
#include "base/strlist.h"
#include "launch/console/console.h"
#include "proto/task.pb-c.h"

struct roster {
    const Pb__StepGrant *grant;
    struct roster_task *tasks; /* by rank */
    uint32_t n_running;
    struct console_result worst;
};

void roster_init(struct roster *roster, const Pb__StepGrant *grant); /* borrows the grant */
void roster_free(struct roster *roster);

/* Returns whether this is news of a failure. */
bool roster_record(struct roster *roster, const Pb__TaskExit *ended);

/* Gives up the tasks that still run on the nodes from `first` to before `end`. */
void roster_give_up(struct roster *roster, uint32_t first, uint32_t end);

/* Makes the result a failure, if it is not one yet. */
void roster_fail(struct roster *roster);

/* Adds "n1: tasks 0-1,3: Exited with exit code 1" for the failures that have had no line yet. */
void roster_failures(struct roster *roster, struct strlist *lines);

/* Adds "n1: tasks 0-1: running" for each node that has such tasks, with `state` as the last word.
 */
void roster_running(const struct roster *roster, const char *state, struct strlist *lines);

const char *roster_node_of(const struct roster *roster, uint32_t rank);
