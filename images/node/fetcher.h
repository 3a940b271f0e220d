/* Fetches an image's chunks into a cache, from peers or else the head. It never gives up on one. */
#pragma once
#include "images/manifest.h"

struct event_base;
struct fetcher;

struct fetcher_setup {
    uint32_t address;                  /* the head's */
    uint16_t port;                     /* of the head and of the peers */
    const char *cache_dir, *notes_dir; /* borrowed */
    struct hash digest;
};

/* `changed` is called when a chunk has arrived or a try has failed. */
struct fetcher *fetcher_new(struct event_base *base, const struct fetcher_setup *setup,
                            void (*changed)(void *arg), void *arg);
void fetcher_free(struct fetcher *fetcher); /* accepts NULL; not from within `changed` */

/* Whether the cache has the chunk. If it does not, the chunk is on its way. */
bool fetcher_need(struct fetcher *fetcher, const struct hash *hash, size_t max_size);

/*
 * Asks for the manifest's next few chunks, from *next on, while leaving connections free for
 * fetcher_need. Call it after each change, until it returns true: the cache then has them all.
 */
bool fetcher_fill(struct fetcher *fetcher, const struct manifest *manifest, size_t *next);

/* Why a chunk is late, or NULL. Valid until the loop runs again. */
const char *fetcher_problem(const struct fetcher *fetcher);
