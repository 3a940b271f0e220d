/* A node's `files`, `services` and `disks`. */
#pragma once
#include "base/strlist.h"

struct file_config {
    const char *path;
    const char *source; /* may hold {{...}}: see file_source_name() */
    const char *template;
    const char *owner; /* USER or USER:GROUP, as the image knows them; or NULL */
    unsigned mode;
    bool secret;
    const struct value *at; /* where the source or template is named */
};

enum services_move { SERVICES_MOVE_AFTER_JOBS, SERVICES_MOVE_CONFIRMED };
enum services_ssh { SSH_WITH_JOB, SSH_FOR_ANYONE };

struct services_config {
    const char *init; /* "systemd", a path in the image, or NULL for none */
    struct strlist wait_for, mask;
    bool head_users;
    enum services_move move;
    enum services_ssh ssh;
};

enum disk_format { DISK_FORMAT_NEVER, DISK_FORMAT_IF_BLANK, DISK_FORMAT_ALWAYS };

/* Patterns as for fnmatch. At least one is not NULL. */
struct disk_match {
    const char *path, *serial, *model;
};

/* One partition. Those with the same match share a disk. */
struct disk_config {
    const char *name; /* where it is mounted, unless the file system is "swap" */
    struct disk_match match;
    const char *filesystem;
    const char *options;
    enum disk_format format;
    uint64_t size_mib; /* 0 takes the rest of the disk */
    unsigned mode;     /* of the top folder of a new file system */
};

bool disk_match_equal(const struct disk_match *a, const struct disk_match *b);
