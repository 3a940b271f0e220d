/* Works on files as if another folder were the root, so that its absolute links stay inside it. */
#pragma once

struct error;

/*
 * Runs `work` to its end on a thread of its own whose root is `root`, in the caller's mount
 * namespace, and returns its result. Programs that it starts have that root too. Needs root.
 */
int inside_run(const char *root, int (*work)(void *arg, struct error *err), void *arg,
               struct error *err);
