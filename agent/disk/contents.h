/* What is on a disk, or on a part of it. Offsets and sizes are in bytes. */
#pragma once
#include "base/util.h"

struct error;

struct contents {
    char type[64];  /* of a file system, RAID member or the like; or empty */
    char table[16]; /* the kind of partition table, or empty */
    bool blank;     /* it has neither, and wherever it was sampled nothing has been written */
};

int contents_probe(int fd, uint64_t offset, uint64_t size, struct contents *out, struct error *err);

/* For a person: "ext4", "a gpt partition table" and so on. The caller frees it. */
char *contents_describe(const struct contents *contents);

/* Erases every signature that libblkid knows. */
int contents_wipe(int fd, uint64_t offset, uint64_t size, struct error *err);
