#include "base/hostlist.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/xalloc.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define DIGITS "0123456789"
#define MAX_DIGITS 18

struct range {
    uint64_t first, last;
    int width;
};

static int parse_number(const char **at, uint64_t *number, struct error *err)
{
    size_t length = strspn(*at, DIGITS);

    if (length == 0)
        return error_set(err, EINVAL, "brackets hold numbers and ranges, as in n[1-3,7]");
    if (length > MAX_DIGITS)
        return error_set(err, ERANGE, "a number is too large");
    *number = strtoull(*at, NULL, 10);
    *at += length;
    return 0;
}

static int parse_range(const char **at, struct range *range, struct error *err)
{
    range->width = (int)strspn(*at, DIGITS);
    if (parse_number(at, &range->first, err) < 0)
        return error_result(err);
    range->last = range->first;
    if (**at == '-') {
        ++*at;
        if (parse_number(at, &range->last, err) < 0)
            return error_result(err);
    }
    if (range->last < range->first)
        return error_set(err, EINVAL, "a range runs backwards");
    if (range->last - range->first >= HOSTLIST_MAX_NAMES)
        return error_set(err, ERANGE, "it has more than %d names", HOSTLIST_MAX_NAMES);
    if (**at != ',' && **at != ']')
        return error_set(err, EINVAL, "expected ',' or ']' after a number");
    return 0;
}

/* Adds every name that starts with `stem` and goes on as the pattern `rest` says. */
static int expand_item(struct strbuf *stem, const char *rest, struct strlist *names,
                       struct error *err)
{
    size_t plain = strcspn(rest, "[]");

    strbuf_add(stem, rest, plain);
    rest += plain;
    if (stem->length > HOSTLIST_MAX_NAME_LENGTH)
        return error_set(err, ERANGE, "a name is longer than %d bytes", HOSTLIST_MAX_NAME_LENGTH);
    if (!*rest) {
        if (names->count >= HOSTLIST_MAX_NAMES)
            return error_set(err, ERANGE, "it has more than %d names", HOSTLIST_MAX_NAMES);
        strlist_add(names, stem->data);
        return 0;
    }

    const char *close = strchr(rest, ']');
    size_t length = stem->length;

    if (*rest == ']' || !close)
        return error_set(err, EINVAL, "its brackets do not match");
    while (rest != close) {
        struct range range = { 0 };

        rest++;
        if (parse_range(&rest, &range, err) < 0)
            return error_result(err);
        for (uint64_t n = range.first; n <= range.last; n++) {
            strbuf_truncate(stem, length);
            strbuf_printf(stem, "%0*" PRIu64, range.width, n);
            if (expand_item(stem, close + 1, names, err) < 0)
                return error_result(err);
        }
    }
    return 0;
}

static size_t item_length(const char *text)
{
    bool inside = false;
    size_t i = 0;

    for (; text[i] && (inside || (text[i] != ',' && !isspace((unsigned char)text[i]))); i++) {
        if (text[i] == '[' || text[i] == ']')
            inside = text[i] == '[';
    }
    return i;
}

int hostlist_expand(const char *text, struct strlist *names, struct error *err)
{
    while (*text) {
        size_t length = item_length(text);
        AUTO_FREE char *item = xstrndup(text, length);
        AUTO_STRBUF struct strbuf stem = { 0 };

        if (length && expand_item(&stem, item, names, err) < 0)
            return error_prefix(err, "bad host list '%.100s'", item);
        text += length ? length : 1;
    }
    return 0;
}

/* The length of the name without its final number; all of it if there is none to fold. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name), stem = length;

    while (stem && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return length - stem > MAX_DIGITS ? length : stem;
}

/* Writes the numbers of names that share a stem, as "1-3,7". */
static void add_ranges(struct strbuf *out, char *const *names, size_t count, size_t stem)
{
    for (size_t first = 0, last; first < count; first = last + 1) {
        const char *digits = names[first] + stem;
        uint64_t number = strtoull(digits, NULL, 10);
        char next[32];

        for (last = first; last + 1 < count; last++) {
            snprintf(next, sizeof(next), "%0*" PRIu64, (int)strlen(digits), ++number);
            if (!streq(next, names[last + 1] + stem))
                break;
        }
        strbuf_printf(out, "%s%s", first ? "," : "", digits);
        if (last > first)
            strbuf_printf(out, "-%s", names[last] + stem);
    }
}

char *hostlist_compress(char *const *names, size_t count)
{
    struct strbuf out = { 0 };

    for (size_t first = 0, end; first < count; first = end) {
        size_t stem = stem_length(names[first]);

        end = first + 1;
        while (names[first][stem] && end < count && stem_length(names[end]) == stem &&
               names[end][stem] && strncmp(names[first], names[end], stem) == 0)
            end++;
        strbuf_puts(&out, first ? "," : "");
        if (end == first + 1) {
            strbuf_puts(&out, names[first]);
            continue;
        }
        strbuf_printf(&out, "%.*s[", (int)stem, names[first]);
        add_ranges(&out, names + first, end - first, stem);
        strbuf_putc(&out, ']');
    }
    return strbuf_take(&out);
}

int hostlist_compare(const char *a, const char *b)
{
    return strverscmp(a, b);
}

static int compare_items(const void *a, const void *b)
{
    return hostlist_compare(*(char *const *)a, *(char *const *)b);
}

void hostlist_sort(struct strlist *names)
{
    if (names->count)
        qsort(names->items, names->count, sizeof(char *), compare_items);
}
