/* A node's images, by digest. Their state is in files, which outlive the agent and the server. */
#pragma once
#include "base/util.h"

struct error;

/*
 * Mounts the image read-only, unless it is mounted, and gives the path, which the caller frees.
 * With `on_demand`, and the module nbd loaded, drover-blockd fetches what is read. Otherwise all of
 * it is fetched first, and mounted through the module loop. Both need the module squashfs.
 * It blocks, for as long as the head is away or a chunk is damaged: see image_problem.
 */
int image_mount(const char *head_address, const char *digest, bool on_demand, char **path,
                struct error *err);

/* The others do not block, and any thread may call them at any time. */

/* Has the block server fetch the rest in the background. */
int image_start_filling(const char *digest, struct error *err);

/* Whether all of it is on the node. */
bool image_is_complete(const char *digest);

/* What holds up fetching now, which the caller frees; NULL if nothing does. */
char *image_problem(const char *digest);
