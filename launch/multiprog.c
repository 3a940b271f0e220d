#include "launch/multiprog.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/units.h"
#include "base/xalloc.h"

#define BLANKS " \t\r"

struct rank_range {
    uint64_t first, last;
};

struct line {
    size_t number;
    struct rank_range *ranges; /* none for "*", which is every rank that no other line names */
    size_t n_ranges;
    char *command;
};

struct program_file {
    struct line *lines;
    size_t count;
};

static void file_free(struct program_file *file)
{
    for (size_t i = 0; i < file->count; i++) {
        free(file->lines[i].ranges);
        free(file->lines[i].command);
    }
    free(file->lines);
}

static int parse_ranks(const char *text, struct line *line, struct error *err)
{
    AUTO_STRLIST struct strlist items = { 0 };

    if (streq(text, "*"))
        return 0;
    strlist_split(&items, text, ",");
    if (!items.count)
        return error_set(err, EINVAL, "'%s' names no task", text);
    for (size_t i = 0; i < items.count; i++) {
        struct rank_range *range = ARRAY_PUSH(line->ranges, line->n_ranges);
        char *first = items.items[i], *dash = strchr(first, '-');

        if (dash)
            *dash = '\0';
        if (units_parse_uint(first, 0, UINT32_MAX, &range->first, err) < 0 ||
            units_parse_uint(dash ? dash + 1 : first, range->first, UINT32_MAX, &range->last, err))
            return error_set(err, EINVAL, "'%s' is not a list of tasks, such as 0,2-5", text);
    }
    return 0;
}

/* Splits a command as a shell would, replacing %t and %o outside single quotes. */
static int split_command(const char *at, uint32_t rank, uint64_t offset, struct strlist *argv,
                         struct error *err)
{
    while (*(at += strspn(at, BLANKS))) {
        AUTO_STRBUF struct strbuf word = { 0 };
        char quote = 0;

        for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
            if (quote ? *at == quote : *at == '\'' || *at == '"')
                quote = quote ? 0 : *at;
            else if (quote != '\'' && *at == '\\' && at[1])
                strbuf_putc(&word, *++at);
            else if (quote != '\'' && *at == '%' && (at[1] == 't' || at[1] == 'o'))
                strbuf_printf(&word, "%ju", (uintmax_t)(*++at == 't' ? rank : offset));
            else
                strbuf_putc(&word, *at);
        }
        if (quote)
            return error_set(err, EINVAL, "a quote is not closed");
        strlist_add_owned(argv, strbuf_take(&word));
    }
    return 0;
}

static int parse_line(const char *text, struct line *line, struct error *err)
{
    AUTO_FREE char *ranks = xstrndup(text, strcspn(text, BLANKS));
    AUTO_STRLIST struct strlist words = { 0 };

    line->command = xstrdup(text + strlen(ranks));
    if (parse_ranks(ranks, line, err) < 0 || split_command(line->command, 0, 0, &words, err) < 0)
        return error_result(err);
    return words.count ? 0 : error_set(err, EINVAL, "no program follows '%s'", ranks);
}

static int parse_file(const char *at, struct program_file *file, struct error *err)
{
    for (size_t number = 1; *at; number++) {
        AUTO_STRBUF struct strbuf joined = { 0 };
        size_t first_number = number;

        for (; *at && *at != '\n'; at++) {
            if (starts_with(at, "\\\n"))
                at++, number++;
            else
                strbuf_putc(&joined, *at);
        }
        at += *at == '\n';

        const char *text = strbuf_text(&joined) + strspn(strbuf_text(&joined), BLANKS);

        if (!*text || *text == '#')
            continue;

        struct line *line = ARRAY_PUSH(file->lines, file->count);

        line->number = first_number;
        if (parse_line(text, line, err) < 0)
            return error_prefix(err, "--multi-prog, line %zu", line->number);
    }
    return 0;
}

static bool line_names(const struct line *line, uint32_t rank, uint64_t *offset)
{
    *offset = 0;
    for (size_t i = 0; i < line->n_ranges; i++) {
        const struct rank_range *range = &line->ranges[i];

        if (rank >= range->first && rank <= range->last) {
            *offset += rank - range->first;
            return true;
        }
        *offset += range->last - range->first + 1;
    }
    return false;
}

static int command_of(const struct program_file *file, uint32_t rank, struct strlist *argv,
                      struct error *err)
{
    const struct line *found = NULL, *others = NULL;
    uint64_t offset = rank;

    for (size_t i = 0; i < file->count; i++) {
        const struct line *line = &file->lines[i];
        uint64_t position;

        if (!line->n_ranges && !others)
            others = line;
        if (!line_names(line, rank, &position))
            continue;
        if (found)
            return error_set(err, EINVAL, "--multi-prog: lines %zu and %zu both name task %u",
                             found->number, line->number, rank);
        found = line;
        offset = position;
    }
    if (found || others)
        return split_command((found ? found : others)->command, rank, offset, argv, err);
    error_set(err, ENOENT, "--multi-prog: No executable program specified for task %u", rank);
    return error_hint(err, "add a line for it, or a last line that starts with *");
}

int multiprog_command(const char *config, uint32_t rank, struct strlist *argv, struct error *err)
{
    AUTO(file_free) struct program_file file = { 0 };

    return parse_file(config, &file, err) < 0 ? error_result(err)
                                              : command_of(&file, rank, argv, err);
}

int multiprog_check(const char *config, uint32_t ntasks, struct error *err)
{
    AUTO(file_free) struct program_file file = { 0 };

    if (parse_file(config, &file, err) < 0)
        return error_result(err);
    for (uint32_t rank = 0; rank < ntasks; rank++) {
        AUTO_STRLIST struct strlist argv = { 0 };

        if (command_of(&file, rank, &argv, err) < 0)
            return error_result(err);
    }
    return 0;
}
