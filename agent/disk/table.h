/* A disk's partition table, through libfdisk. */
#pragma once
#include "base/util.h"
#include "proto/services.pb-c.h"

struct error;

#define PARTITION_LABEL_SIZE 37

struct partition {
    char *device;
    uint64_t offset, size; /* in bytes */
    char label[PARTITION_LABEL_SIZE];
};

struct partitions {
    struct partition *items;
    size_t count;
};

#define AUTO_PARTITIONS AUTO(partitions_free)

int partitions_read(const char *device, struct partitions *out, struct error *err);
void partitions_free(struct partitions *partitions);

/* The name in the table by which a later boot finds that entry's partition. */
void partition_label(const Pb__DiskSetup *setup, char label[PARTITION_LABEL_SIZE]);

/* Replaces the table by a GPT with these. With `dry_run`, it only fails if they do not fit. */
int partitions_write(const char *device, const Pb__DiskSetup *const *setups, size_t count,
                     bool dry_run, struct error *err);
