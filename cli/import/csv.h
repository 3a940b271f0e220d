/* Splits a spreadsheet that was saved as text into rows and cells. */
#pragma once
#include "base/strlist.h"

struct error;

struct csv_row {
    unsigned line;
    struct strlist cells; /* trimmed */
};

struct csv {
    struct csv_row *rows; /* without the empty ones */
    size_t count;
};

#define AUTO_CSV AUTO(csv_free)

/* Finds the separator by itself: comma, semicolon, tab, bar or spaces. `csv` starts zeroed. */
int csv_parse(const char *text, struct csv *csv, struct error *err);
void csv_free(struct csv *csv);
