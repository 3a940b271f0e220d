/* The head's chunks, DIR/chunks/XX/HASH. Each is checked whenever it is read. For any thread. */
#pragma once
#include "images/manifest.h"

struct store {
    char *dir;
    /* If set, told of each chunk that could not be used, on the thread that wanted it. */
    void (*unusable)(const struct hash *hash, void *arg);
    void *arg;
};

char *store_chunk_path(const struct store *store, const struct hash *hash); /* to be freed */

/* Returns a descriptor of a sound chunk. Fails with -ENOENT, or -EBADMSG if it is damaged. */
int store_open_chunk(const struct store *store, const struct hash *hash, struct error *err);
/* The same, and appends it to `out`. */
int store_read_chunk(const struct store *store, const struct hash *hash, struct strbuf *out,
                     struct error *err);
int store_load_manifest(const struct store *store, const struct hash *digest, struct manifest *out,
                        struct error *err);

struct store_freed {
    uint64_t chunks, bytes;
};

/*
 * Deletes every chunk that none of these images uses, or none if it cannot read their manifests.
 * No import may be under way.
 */
int store_collect(const struct store *store, const struct hash *digests, size_t count,
                  struct store_freed *freed, struct error *err);
