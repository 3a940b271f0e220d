#include "cli/job/common/sorter.h"

#include "base/error.h"
#include "base/strlist.h"
#include "base/xalloc.h"

#define ABSENT SIZE_MAX

struct sort_key {
    const struct field *field;
    int sign;
};

struct sort_value {
    double number;
    size_t text; /* where it is in value_text, or ABSENT */
};

struct sorted_line {
    size_t end; /* in line_text */
    struct sorter_rank rank;
};

void sorter_free(struct sorter *sorter)
{
    free(sorter->keys);
    free(sorter->lines);
    free(sorter->values);
    strbuf_free(&sorter->line_text);
    strbuf_free(&sorter->value_text);
    strbuf_free(&sorter->cell.text);
}

int sorter_begin(struct sorter *sorter, struct listing *listing, const char *order,
                 struct error *err)
{
    const struct field *fields = listing->fields;
    AUTO_STRLIST struct strlist items = { 0 };

    sorter->listing = listing;
    strlist_split(&items, order, ",");
    for (size_t i = 0; i < items.count; i++) {
        const char *name = items.items[i] + strspn(items.items[i], "+-%");
        const struct field *field =
            strlen(name) == 1 ? field_lettered(fields, *name) : field_named(fields, name, false);

        if (!field)
            return error_usage(err, "cannot sort by '%s': it is not a field", name);
        *ARRAY_PUSH(sorter->keys, sorter->n_keys) =
            (struct sort_key){ field, items.items[i][0] == '-' ? -1 : 1 };
    }
    return 0;
}

/* Neighbours mostly have the same value, and then share its text. */
static size_t keep_text(struct sorter *sorter, const char *text)
{
    size_t above =
        sorter->n_lines ? sorter->values[sorter->n_values - sorter->n_keys].text : ABSENT;
    size_t at = sorter->value_text.length;

    if (above != ABSENT && streq(sorter->value_text.data + above, text))
        return above;
    strbuf_add(&sorter->value_text, text, strlen(text) + 1);
    return at;
}

void sorter_add(struct sorter *sorter, const void *row, struct sorter_rank rank)
{
    struct cell *cell = &sorter->cell;

    cell->unit = CELL_UNIT_EXACT;
    for (size_t i = 0; i < sorter->n_keys; i++) {
        field_get(sorter->keys[i].field, row, cell);

        size_t text = cell_has_value(cell) ? keep_text(sorter, strbuf_text(&cell->text)) : ABSENT;

        *ARRAY_PUSH(sorter->values, sorter->n_values) = (struct sort_value){ cell->number, text };
    }
    listing_render(sorter->listing, row, cell, &sorter->line_text);
    *ARRAY_PUSH(sorter->lines, sorter->n_lines) =
        (struct sorted_line){ sorter->line_text.length, rank };
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* What is absent, such as an unknown start or no limit, comes last. */
static int compare_values(const char *texts, const struct sort_value *a, const struct sort_value *b)
{
    if (a->text == ABSENT || b->text == ABSENT)
        return (a->text == ABSENT) - (b->text == ABSENT);
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return a->text == b->text ? 0 : strverscmp(texts + a->text, texts + b->text);
}

static int compare_lines(const void *left, const void *right, void *arg)
{
    const struct sorter *sorter = arg;
    const size_t a = *(const size_t *)left, b = *(const size_t *)right, n_keys = sorter->n_keys;

    for (size_t i = 0; i < n_keys; i++) {
        int order = compare_values(sorter->value_text.data, &sorter->values[a * n_keys + i],
                                   &sorter->values[b * n_keys + i]);

        if (order)
            return order * sorter->keys[i].sign;
    }
    return compare_numbers(sorter->lines[a].rank.major, sorter->lines[b].rank.major)
               ?: compare_numbers(sorter->lines[a].rank.minor, sorter->lines[b].rank.minor)
               ?: compare_numbers(a, b);
}

void sorter_print(struct sorter *sorter)
{
    AUTO_FREE size_t *indexes = xcalloc(sorter->n_lines, sizeof(*indexes));

    for (size_t i = 0; i < sorter->n_lines; i++)
        indexes[i] = i;
    qsort_r(indexes, sorter->n_lines, sizeof(*indexes), compare_lines, sorter);
    listing_begin(sorter->listing);
    for (size_t i = 0; i < sorter->n_lines; i++) {
        size_t start = indexes[i] ? sorter->lines[indexes[i] - 1].end : 0;

        listing_rendered_row(sorter->listing, sorter->line_text.data + start,
                             sorter->lines[indexes[i]].end - start);
    }
    listing_end(sorter->listing);
}
