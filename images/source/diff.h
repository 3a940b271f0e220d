/* The differences between the files of two images. Times do not count. */
#pragma once
#include "base/strlist.h"

struct error;

enum change_kind { CHANGE_ADDED, CHANGE_REMOVED, CHANGE_MODIFIED };

struct change {
    enum change_kind kind;
    const char *path;
    struct strlist aspects; /* of a modified one: type, content, mode, owner, xattrs */
};

/* Takes two squashfs files, and calls `found` for each change in the order of the paths. */
int diff_images(int before_fd, int after_fd, void (*found)(const struct change *change, void *arg),
                void *arg, struct error *err);
