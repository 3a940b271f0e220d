#include "cli/import/csv.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "base/xalloc.h"

/* The one that the most lines have, so that a title with a comma in it does not decide. */
static char find_separator(const char *text)
{
    size_t most_lines = 0, most_uses = 0;
    char best = ' ';

    for (const char *separator = "\t;,|"; *separator; separator++) {
        size_t lines = 0, uses = 0;
        bool quoted = false, seen = false;

        for (const char *c = text; *c; c++) {
            quoted = *c != '\n' && quoted != (*c == '"');
            if (*c == *separator && !quoted) {
                lines += !seen;
                uses++;
            }
            seen = *c != '\n' && (seen || (*c == *separator && !quoted));
        }
        if (lines > most_lines || (lines == most_lines && uses > most_uses)) {
            best = *separator;
            most_lines = lines;
            most_uses = uses;
        }
    }
    return best;
}

/* Reads up to the separator or the line's end. Returns false if a quote is never closed. */
static bool read_cell(const char **at, char separator, unsigned *line, struct strbuf *cell)
{
    const char *c = *at + strspn(*at, " ");

    /* ="0012" is how a spreadsheet is kept from dropping the zeros. */
    c += starts_with(c, "=\"") != NULL;
    if (*c == '"') {
        for (c++; *c && (*c != '"' || *++c == '"'); c++) {
            *line += *c == '\n';
            strbuf_putc(cell, *c);
            if (!c[1])
                return false;
        }
    }
    for (; *c && *c != separator && *c != '\n'; c++)
        strbuf_putc(cell, *c);
    *at = c;
    return true;
}

int csv_parse(const char *text, struct csv *csv, struct error *err)
{
    const char separator = find_separator(text);

    for (unsigned line = 1; *text; line++) {
        struct csv_row *row = ARRAY_PUSH(csv->rows, csv->count);
        bool empty = true, more = true;

        row->line = line;
        while (more) {
            AUTO_STRBUF struct strbuf cell = { 0 };

            if (!read_cell(&text, separator, &line, &cell)) {
                error_set(err, EINVAL, "line %u: a quote is never closed", row->line);
                return error_hint(err, "close it, or remove it");
            }

            AUTO_FREE char *whole = strbuf_take(&cell);
            const char *trimmed = text_trim(whole);

            strlist_add(&row->cells, trimmed);
            empty &= !*trimmed;
            more = *text == separator;
            text += *text != '\0';
        }
        if (empty)
            strlist_free(&csv->rows[--csv->count].cells);
    }
    return 0;
}

void csv_free(struct csv *csv)
{
    for (size_t i = 0; i < csv->count; i++)
        strlist_free(&csv->rows[i].cells);
    free(csv->rows);
}
