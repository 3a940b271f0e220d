#include "cli/job/common/options.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "base/xalloc.h"

#include <stdio.h>

static const struct slurm_option universal_rows[] = {
    OPTION("help", 'h', NULL, "print this help"),
    OPTION("usage", 0, NULL, "the same"),
    OPTION("version", 'V', NULL, "print the version"),
    { 0 },
};

const struct slurm_option *options_next_row(const struct slurm_command *command,
                                            const struct slurm_option *row)
{
    row = row ? row + 1 : command->options;
    while (row->only && !(row->only & command->bit))
        row++;
    if (row->name)
        return row;
    return row == &universal_rows[ARRAY_SIZE(universal_rows) - 1] ? NULL : universal_rows;
}

static int name_length(const char *names)
{
    return (int)strcspn(names, "|");
}

bool options_row_is(const struct slurm_option *row, const char *name)
{
    const char *rest = starts_with(row->name, name);

    return rest && (!*rest || *rest == '|');
}

bool options_row_needs_value(const struct slurm_option *row)
{
    return row->value && (row->value[0] != '[' || strchr(row->value, ']')[1]);
}

void options_warn(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    fprintf(stderr, "%s: warning: %s\n", program_invocation_short_name, text_printable(text));
}

static int record(struct options *options, const struct slurm_option *row, const char *value,
                  enum option_source source, const char *origin, struct error *err)
{
    if (row->support == OPTION_REFUSED) {
        error_set(err, ENOTSUP, "%s is not supported: %s", origin, row->help);
        return error_hint(err, "leave it out; '%s --help' lists what is", options->command->name);
    }
    if (row->support == OPTION_ACCEPTED)
        options_warn("%s has no effect: %s", origin, row->help);
    *ARRAY_PUSH(options->given, options->count) =
        (struct given_option){ row, source, xstrdup(value), xstrdup(origin) };
    return 0;
}

enum match { MATCH_NONE, MATCH_START, MATCH_WHOLE };

static enum match match_name(const char *names, const char *word, int length)
{
    enum match best = MATCH_NONE;

    for (const char *name = names; *name; name += name_length(name), name += *name == '|') {
        if (length > 0 && length <= name_length(name) && strncmp(name, word, length) == 0)
            best = MAX(best, length == name_length(name) ? MATCH_WHOLE : MATCH_START);
    }
    return best;
}

/* Any start of a name will do, if no other option's name starts so. */
static const struct slurm_option *find_long(const struct slurm_command *command, const char *word,
                                            struct error *err)
{
    AUTO_STRBUF struct strbuf candidates = { 0 };
    const struct slurm_option *found = NULL;
    int length = (int)strcspn(word, "="), count = 0;

    for (const struct slurm_option *row = NULL; (row = options_next_row(command, row));) {
        enum match match = match_name(row->name, word, length);

        if (match == MATCH_WHOLE)
            return row;
        if (match == MATCH_START) {
            strbuf_printf(&candidates, " --%.*s", name_length(row->name), row->name);
            found = row;
            count++;
        }
    }
    if (count == 1)
        return found;
    if (count == 0)
        error_usage(err, "unrecognized option '--%.*s'", length, word);
    else
        error_usage(err, "option '--%.*s' is ambiguous:%s", length, word, candidates.data);
    return NULL;
}

static const struct slurm_option *find_short(const struct slurm_command *command, char letter)
{
    const struct slurm_option *row = options_next_row(command, NULL);

    while (row && row->letter != letter)
        row = options_next_row(command, row);
    return row;
}

/* `value` is what was attached to the option, or NULL. Returns how many words it used. */
static int take(struct options *options, const struct slurm_option *row, const char *value,
                char *const *words, const char *place, struct error *err)
{
    AUTO_FREE char *origin = xasprintf("%s%s--%.*s", place ? place : "", place ? ": " : "",
                                       name_length(row->name), row->name);
    int used = 1;

    if (value && !row->value)
        return error_usage(err, "%s takes no value", origin);
    if (!value && options_row_needs_value(row)) {
        value = words[used++];
        if (!value)
            return error_usage(err, "%s needs a value, %s", origin, row->value);
    }

    int result = record(options, row, value ? value : "",
                        place ? OPTION_FROM_SCRIPT : OPTION_FROM_COMMAND_LINE, origin, err);

    return result < 0 ? result : used;
}

static int unknown(const char *place, struct error *err)
{
    return place ? error_prefix(err, "%s", place) : error_result(err);
}

static int parse_long(struct options *options, char *const *words, const char *place,
                      struct error *err)
{
    const struct slurm_option *row = find_long(options->command, words[0] + 2, err);
    const char *equals = strchr(words[0], '=');

    if (!row)
        return unknown(place, err);
    return take(options, row, equals ? equals + 1 : NULL, words, place, err);
}

static int parse_letters(struct options *options, char *const *words, const char *place,
                         struct error *err)
{
    int used = 1;

    for (const char *at = words[0] + 1; *at && used > 0; at++) {
        const struct slurm_option *row = find_short(options->command, *at);

        if (!row) {
            error_usage(err, "unrecognized option '-%c' in '%s'", *at, words[0]);
            return unknown(place, err);
        }
        if (row->value)
            return take(options, row, at[1] ? at + 1 : NULL, words, place, err);
        used = take(options, row, NULL, words, place, err);
    }
    return used;
}

int options_parse(struct options *options, char *const *words, const char *place, struct error *err)
{
    bool ended = false;

    while (*words) {
        int used = 1;

        if (ended || words[0][0] != '-' || !words[0][1]) {
            if (place)
                return error_usage(err, "%s: '%s' is not an option; quote a value that has spaces",
                                   place, *words);
            strlist_add(&options->operands, *words);
            ended |= options->command->runs_a_program;
        } else if (streq(*words, "--")) {
            ended = true;
        } else if (words[0][1] == '-') {
            used = parse_long(options, words, place, err);
        } else {
            used = parse_letters(options, words, place, err);
        }
        if (used < 0)
            return used;
        words += used;
    }
    return 0;
}

/* The variable that `pattern` means to this command, or NULL if it is another's. */
static char *variable_name(const struct slurm_command *command, const char *pattern)
{
    const char *prefix = command->env_prefix;

    if (*pattern == '*')
        return xasprintf("%s%s", prefix, pattern + 1);
    if (*pattern == '+')
        return xstrdup(pattern + 1);
    if (!prefix || starts_with(pattern, prefix) ||
        strncasecmp(pattern, command->name, strlen(command->name)) == 0)
        return xstrdup(pattern);
    return NULL;
}

static int read_variable(struct options *options, const struct slurm_option *row,
                         const char *pattern, struct error *err)
{
    AUTO_FREE char *name = variable_name(options->command, pattern);
    const char *value = name ? getenv(name) : NULL;

    if (!value || (options_row_needs_value(row) && !*value))
        return 0;
    if (!row->value && (streq(value, "0") || strcasecmp(value, "no") == 0))
        return 0;
    return record(options, row, row->value ? value : "", OPTION_FROM_ENVIRONMENT, name, err);
}

int options_read_environment(struct options *options, struct error *err)
{
    for (const struct slurm_option *row = NULL; (row = options_next_row(options->command, row));) {
        AUTO_STRLIST struct strlist patterns = { 0 };

        strlist_split(&patterns, row->env ? row->env : "", " ");
        for (size_t i = 0; i < patterns.count; i++) {
            if (read_variable(options, row, patterns.items[i], err) < 0)
                return error_result(err);
        }
    }
    return 0;
}

const struct given_option *options_find(const struct options *options, const char *name)
{
    const struct given_option *found = NULL;

    for (size_t i = 0; i < options->count; i++) {
        const struct given_option *given = &options->given[i];

        if (options_row_is(given->option, name) && (!found || given->source >= found->source))
            found = given;
    }
    return found;
}

const char *options_value(const struct options *options, const char *name)
{
    const struct given_option *given = options_find(options, name);

    return given ? given->value : NULL;
}

void options_list(const struct options *options, const char *name, struct strlist *items)
{
    const struct given_option *last = options_find(options, name);

    for (size_t i = 0; last && i < options->count; i++) {
        const struct given_option *given = &options->given[i];

        if (given->option == last->option && given->source == last->source)
            strlist_split(items, given->value, ",");
    }
}

int options_blame(const struct given_option *given, struct error *err)
{
    err->usage = true;
    return error_prefix(err, "%s", given->origin);
}

void options_free(struct options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        free(options->given[i].value);
        free(options->given[i].origin);
    }
    free(options->given);
    strlist_free(&options->operands);
    *options = (struct options){ .command = options->command };
}
