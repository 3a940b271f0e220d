/* An archive in the format that the kernel unpacks, in memory. A zeroed one is empty. */
#pragma once
#include "base/map.h"
#include "base/strbuf.h"

#include <sys/types.h>

struct error;

struct cpio {
    struct strbuf bytes;
    struct map paths;
};

#define AUTO_CPIO AUTO(cpio_free)

/*
 * Paths are absolute. Their folders are added as needed, and a path that is there already is left
 * alone. Everything belongs to root and has no date, so the same content gives the same archive.
 */
void cpio_add_file(struct cpio *cpio, const char *path, mode_t mode, const struct strbuf *content);
void cpio_add_link(struct cpio *cpio, const char *path, const char *target);
bool cpio_has(const struct cpio *cpio, const char *path);

/* Visits the plain files, in the order in which they were added. */
void cpio_each_file(const struct cpio *cpio,
                    void (*visit)(const char *path, const char *content, size_t size, void *arg),
                    void *arg);

/* Ends the archive and writes it, padded so that another may follow. `compress` means zstd. */
int cpio_write(struct cpio *cpio, bool compress, int fd, struct error *err);
void cpio_free(struct cpio *cpio);
