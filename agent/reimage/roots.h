/* Makes node roots as they are needed, and lets go of the roots and images that nothing needs. */
#pragma once
#include "agent/agent.h"

/* Gets the root's path, or else the failure. The root stays until the call returns. */
typedef void roots_fn(const char *root, const struct error *failure, void *arg);

void roots_start(struct agent *agent);

/* The path of that root, if it can be used now; or NULL. The caller frees it. */
char *roots_find(struct agent *agent, const Pb__ImageRef *image, bool guest);

/*
 * Fetches and mounts the image, builds the root, and calls `done` on the loop, never at once. With
 * a NULL `setup` it is the one that the node runs with. It waits for as long as the head is away.
 */
void roots_make(struct agent *agent, const Pb__ImageRef *image, bool guest,
                const Pb__NodeSetup *setup, roots_fn *done, void *arg);

/* Something may have stopped needing a root or an image. */
void roots_review(struct agent *agent);
