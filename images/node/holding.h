/* Which images a node keeps chunks for, and in which cache. For the agent's threads. */
#pragma once
#include "images/node/fetcher.h"

/*
 * Keeps the image from now on, fetches its manifest, and decides whether it is to be whole. Without
 * `on_demand` it must be, or this fails with -ENOSPC.
 */
int holding_take(const struct fetcher_setup *setup, bool on_demand, struct manifest *manifest,
                 struct error *err);
/* Fetches the chunks of an image that is to be whole. */
int holding_fill(const struct fetcher_setup *setup, const struct manifest *manifest,
                 struct error *err);
int holding_flatten(const struct hash *digest, const struct manifest *manifest, struct error *err);
/* Deletes the chunks and notes of released images that have no device any more. */
int holding_collect(struct error *err);

/* The others do not block. */

int holding_want_all(const struct hash *digest, struct error *err);
int holding_release(const struct hash *digest, struct error *err);
bool holding_has_garbage(void); /* whether holding_collect has work */

/* Images that are taken from now on stay in a cache of this size; 0 lets those that fit be whole.
 */
void holding_set_bound(uint64_t bytes);

/* An eventfd that these calls add to when they change what is held, or a negative errno. */
int holding_changes(void);
