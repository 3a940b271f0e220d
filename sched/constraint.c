#include "sched/constraint.h"

#include <errno.h>

#define MAX_DEPTH 32

struct reader {
    const char *at;
    const struct strlist *features;
    const char *extra;
    unsigned depth;
    bool malformed;
};

static bool read_any(struct reader *reader);

static bool skip(struct reader *reader, const char *symbols)
{
    reader->at += strspn(reader->at, " ");
    if (!*reader->at || !strchr(symbols, *reader->at))
        return false;
    reader->at++;
    return true;
}

static bool read_one(struct reader *reader)
{
    bool found = false;

    if (reader->depth < MAX_DEPTH && skip(reader, "(")) {
        reader->depth++;
        found = read_any(reader);
        reader->depth--;
        reader->malformed |= !skip(reader, ")");
        return found;
    }
    size_t length = strcspn(reader->at, "&,|()[]*! ");

    for (size_t i = 0; i <= reader->features->count; i++) {
        const char *feature =
            i < reader->features->count ? reader->features->items[i] : reader->extra;

        found |= feature && strlen(feature) == length && memcmp(feature, reader->at, length) == 0;
    }
    reader->malformed |= length == 0;
    reader->at += length;
    return found;
}

static bool read_all(struct reader *reader)
{
    bool all = read_one(reader);

    while (skip(reader, "&,"))
        all &= read_one(reader);
    return all;
}

static bool read_any(struct reader *reader)
{
    bool any = read_all(reader);

    while (skip(reader, "|"))
        any |= read_all(reader);
    return any;
}

int constraint_match(const char *expression, const struct strlist *features, const char *extra)
{
    struct reader reader = { .at = expression, .features = features, .extra = extra };
    bool matches = read_any(&reader);

    return reader.malformed || *reader.at ? -EINVAL : matches;
}
