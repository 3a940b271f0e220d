/* The configuration file of srun --multi-prog: lines of "RANKS PROGRAM ARGUMENT...". */
#pragma once
#include "base/strlist.h"

struct error;

/* Appends the command of that rank to `argv`. Fails with -EINVAL, or -ENOENT if it has none. */
int multiprog_command(const char *config, uint32_t rank, struct strlist *argv, struct error *err);

/* Whether every line is sound, and each of the ranks has exactly one. */
int multiprog_check(const char *config, uint32_t ntasks, struct error *err);
