/* Runs a command in a writable copy of an image. */
#pragma once
#include "base/strlist.h"

struct error;

struct edit {
    const char *const *argv; /* NULL for a shell */
    struct strlist binds;    /* SOURCE:TARGET */
};

/*
 * If the command succeeds, packs the copy and returns a descriptor of the new squashfs, as
 * pack_source does. Needs root, and leaves the caller in a mount namespace of its own.
 */
int edit_image(int fd, const struct edit *edit, struct strlist *warnings, struct error *err);
