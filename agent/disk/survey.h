/* The machine's disks as sysfs has them, and which of them a profile means. */
#pragma once
#include "base/strlist.h"
#include "proto/services.pb-c.h"

struct error;

struct disk {
    char *device;         /* its file */
    struct strlist paths; /* its names in udev's /dev/disk/by-path, the usual one first */
    char *serial, *model; /* "" if it has none */
};

struct disks {
    struct disk *items;
    size_t count;
};

#define AUTO_DISKS AUTO(disks_free)

/* `root` has the folders sys and dev, and is "" on a node. */
void disks_survey(const char *root, struct disks *out);
void disks_free(struct disks *disks);

/* NULL unless exactly one matches. The cause then describes the candidates. */
const struct disk *disks_match(const struct disks *disks, const Pb__DiskSetup *setup,
                               struct error *err);
