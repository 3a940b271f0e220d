/* Aligned columns for a person to read. */
#pragma once
#include "base/strlist.h"

struct table {
    size_t columns;
    struct strlist cells;
};

#define AUTO_TABLE AUTO(table_free)

/* `headings` are separated by tabs. */
struct table table_new(const char *headings);
/* Adds the next cell, row by row. An empty one shows as "-", and control codes as '?'. */
PRINTF_LIKE(2, 3) void table_add(struct table *table, const char *format, ...);
void table_print(const struct table *table); /* on stdout */
void table_free(struct table *table);
