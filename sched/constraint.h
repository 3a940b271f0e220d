/* Expressions over a node's features: "a100&(ib|roce)". A comma means the same as "&". */
#pragma once
#include "base/strlist.h"

/* 1 if the features and `extra`, which may be NULL, satisfy it; 0 if not; -EINVAL if malformed. */
int constraint_match(const char *expression, const struct strlist *features, const char *extra);
