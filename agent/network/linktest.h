/* Runs drover-linktest, which keeps verbs and their providers out of the agent. */
#pragma once
#include "agent/agent.h"
#include "base/strlist.h"

struct linktest {
    const char *root;           /* whose libibverbs it uses */
    const Pb__RdmaReport *port; /* NULL for TCP */
    const char *token;          /* or NULL */
    int listener;               /* or -1 */
};

/*
 * Blocks until it ends. `words` follow the options, and end with NULL. Samples are added to
 * `result`, which may be NULL. It is -ELIBACC if the root has no means of running verbs.
 */
int linktest_run(const struct linktest *test, const char *const *words, Pb__LinkTestResult *result,
                 struct error *err);

/* Gives that result from what the program printed, and how it ended. */
int linktest_read_output(const char *output, int wait_status, Pb__LinkTestResult *result,
                         struct error *err);

/* The handlers of LinkTestListen and LinkTestRun. */
void linktest_listen(struct agent *agent, void *message, struct pending *reply);
void linktest_start(struct agent *agent, void *message, struct pending *reply);
