/* One image as the kernel reads it: NBD requests are answered from the cache, as it fills. */
#pragma once
#include "images/node/fetcher.h"

struct spill;
struct volume;

/*
 * The manifest must be in the cache. With a `spill`, which is borrowed, the chunks go there, and
 * the volume is never filled. `detached` is called when the socket has closed, and must not free
 * it.
 */
int volume_open(struct event_base *base, const struct fetcher_setup *setup, struct spill *spill,
                void (*detached)(void *arg), void *arg, struct volume **out, struct error *err);
void volume_free(struct volume *volume); /* accepts NULL */

uint64_t volume_size(const struct volume *volume);

/* Serves a blocking socket, which it takes over. It must have no other. */
void volume_attach(struct volume *volume, int fd);

/* Starts to fetch what has not been read. */
void volume_fill(struct volume *volume);
