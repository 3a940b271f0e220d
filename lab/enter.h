/* Runs commands on the head of a running lab. */
#pragma once
#include "base/util.h"

struct error;

/*
 * Moves the caller onto the lab's head, with Drover's programs first on its PATH. It stays in the
 * same working directory, and only its children get the lab's process ids.
 */
int enter_head(const char *dir, struct error *err);

/* After that, runs a command as `user` (NULL for root), passing on signals. Gives its status. */
int enter_run(const char *dir, const char *user, char *const *argv, struct error *err);
