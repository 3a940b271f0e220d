#include "base/table.h"

#include "base/text.h"
#include "base/xalloc.h"

#include <stdio.h>

struct table table_new(const char *headings)
{
    struct table table = { 0 };

    strlist_split(&table.cells, headings, "\t");
    table.columns = table.cells.count;
    return table;
}

void table_add(struct table *table, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *cell = xvasprintf(format, args);
    va_end(args);
    strlist_add(&table->cells, *cell ? text_printable(cell) : "-");
    free(cell);
}

void table_print(const struct table *table)
{
    AUTO_FREE int *widths = xcalloc(table->columns, sizeof(*widths));

    for (size_t i = 0; i < table->cells.count; i++) {
        int *width = &widths[i % table->columns];

        *width = MAX(*width, (int)strlen(table->cells.items[i]));
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->columns;

        if (column + 1 == table->columns)
            printf("%s\n", table->cells.items[i]);
        else
            printf("%-*s  ", widths[column], table->cells.items[i]);
    }
}

void table_free(struct table *table)
{
    strlist_free(&table->cells);
}
