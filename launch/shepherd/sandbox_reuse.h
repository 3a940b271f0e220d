/*
 * A sandbox that one job left just as it found it can serve the same user's next job. Making one
 * and taking it down costs as much as an empty script does.
 */
#pragma once
#include "base/strbuf.h"
#include "launch/shepherd/sandbox.h"

/* Zeroed is empty. */
struct reusable {
    struct strbuf purpose; /* all that the sandbox was made from; empty if there is none */
    struct sandbox kept;   /* between jobs; the shepherd has it during one */
    bool is_kept;
    int own;             /* the job's tmpfs */
    uint64_t free_files; /* there, before the job ran */
    char *marker;
    int64_t until_ms; /* after which the node's mounts and accounts are looked at afresh */
};

/* In place of sandbox_make. */
int reusable_make(struct reusable *reusable, const Pb__ShepherdSetup *setup, const char *folder,
                  struct sandbox *sandbox, struct error *err);

/* Once no process is left in it: takes the sandbox, if it is fit for another job. */
void reusable_offer(struct reusable *reusable, struct sandbox *sandbox);

void reusable_drop(struct reusable *reusable);
