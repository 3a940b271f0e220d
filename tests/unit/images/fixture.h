/* A store in a temporary folder, and bytes to put in it. */
#pragma once
#include "base/fs.h"
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "images/source/scratch.h"
#include "images/store/ingest.h"
#include "tests/unit/test.h"

#include <fcntl.h>

/* The same for the same seed, and incompressible. The caller frees them. */
static inline uint8_t *noise(size_t size, unsigned seed)
{
    uint8_t *bytes = xmalloc(size + sizeof(struct hash));

    for (size_t at = 0; at < size; at += sizeof(struct hash)) {
        struct hash hash = hash_of((size_t[]){ seed, at }, 2 * sizeof(size_t));

        memcpy(bytes + at, &hash, sizeof(hash));
    }
    return bytes;
}

static inline int file_with(const void *bytes, size_t size)
{
    struct error err;
    int fd = scratch_file(&err);

    assert_ok(fd, &err);
    assert_int_equal(fs_write_all(fd, bytes, size), 0);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static inline struct ingested store_bytes(const struct store *store, const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = file_with(bytes, size);
    struct ingested ingested;
    struct error err;

    assert_ok(ingest_image(store, fd, size, &ingested, &err), &err);
    return ingested;
}

static inline void damage_chunk(const struct store *store, const struct hash *hash)
{
    AUTO_FREE char *path = store_chunk_path(store, hash);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

    assert_int_equal(pwrite(fd, "rot", 3, 10), 3);
}
