/* The jobs that are running on this node, as the spool has them. These read many files. */
#pragma once
#include <stdbool.h>

/* Whether one runs in another of the node's own versions than the current. */
bool tenants_in_older_root(void);

/*
 * Whether the user has one. If so, *cgroup is that of the newest, for the caller to free; or NULL
 * where jobs have none.
 */
bool tenants_find_user(const char *user, char **cgroup);
