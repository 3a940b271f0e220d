/* Users and groups from the head's name service, looked up off the loop and cached. */
#pragma once
#include "head/head.h"
#include "proto/core.pb-c.h"

#include <sys/types.h>

extern const struct head_module users_module;

/*
 * Calls `done`, at once if the answer is cached. `user` is valid during the call. A uid that the
 * name service does not know gets its number as its name, and no groups.
 */
typedef void users_fn(const Pb__User *user, void *arg);
void users_lookup(struct head *head, uid_t uid, users_fn *done, void *arg);

bool users_is_admin(const struct head *head, const Pb__User *user);
