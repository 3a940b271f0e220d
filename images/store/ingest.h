/* Adds an image to the store. */
#pragma once
#include "images/store/store.h"

struct ingested {
    struct hash digest;
    uint64_t new_bytes;
    uint32_t repaired_chunks; /* that the store had, but damaged */
};

/*
 * Reads `size` bytes from `fd`. On return they are on disk; no chunk enters the store before all of
 * them have come. Only one may run at a time.
 */
int ingest_image(const struct store *store, int fd, uint64_t size, struct ingested *out,
                 struct error *err);

/* Deletes what an import left when its process was killed. */
int ingest_clean_up(const struct store *store, struct error *err);
