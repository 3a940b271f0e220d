/* Expressions over a node's features: "a100&(ib|roce)". A comma means the same as "&". */
#pragma once
#include "base/strlist.h"

/* Returns 1 if the features satisfy it, 0 if not, and -EINVAL if it is malformed. */
int constraint_match(const char *expression, const struct strlist *features);
