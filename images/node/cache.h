/* A node's chunks: a folder of files, each checked before it gets its name. */
#pragma once
#include "images/manifest.h"

bool cache_has(const char *dir, const struct hash *hash);
/* Fails with -EBADMSG if the bytes are not that chunk. */
int cache_put(const char *dir, const struct hash *hash, const void *bytes, size_t size,
              struct error *err);
int cache_load_manifest(const char *dir, const struct hash *digest, struct manifest *out,
                        struct error *err);

/* Writes part of an image, whose chunks are all there, to `fd`. Fails with a negative errno. */
int cache_send(const char *dir, const struct manifest *manifest, uint64_t offset, uint64_t size,
               int fd);
