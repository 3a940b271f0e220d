/* Room for large temporary data, in $TMPDIR or /var/tmp. It goes even if the process is killed. */
#pragma once
#include "base/util.h"

#include <sys/types.h>

struct error;

const char *scratch_place(void);

int scratch_file(struct error *err); /* a descriptor of a file with no name */

/* Zeroed is none. */
struct scratch_dir {
    char *path;
    pid_t janitor;
    int janitor_fd;
};

#define AUTO_SCRATCH_DIR AUTO(scratch_dir_remove)

int scratch_dir_make(struct scratch_dir *dir, struct error *err);
void scratch_dir_remove(struct scratch_dir *dir);
