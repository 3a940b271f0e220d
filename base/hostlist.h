/* Host names written as ranges: "n[001-016],gpu1,r[1-2]n[1-4]-ib". */
#pragma once
#include "base/strlist.h"

struct error;

#define HOSTLIST_MAX_NAMES 262144
#define HOSTLIST_MAX_NAME_LENGTH 253

/*
 * Appends the names in the order written. Commas and white space separate items. Fails with
 * -EINVAL or -ERANGE, and may then have appended some.
 */
int hostlist_expand(const char *text, struct strlist *names, struct error *err);

/* Folds neighbours into ranges, keeping order and repeats. The caller frees the result. */
char *hostlist_compress(char *const *names, size_t count);

/* Orders names as people do, n2 before n10. */
int hostlist_compare(const char *a, const char *b);
void hostlist_sort(struct strlist *names);
