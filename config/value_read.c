/* Builds a tree of values from libyaml's events. */
#include "base/map.h"
#include "base/xalloc.h"
#include "config/value.h"

#include <yaml.h>

#define STANDARD_TAG "tag:yaml.org,2002:"

struct anchor {
    const struct value *value;
    size_t weight; /* how many values an alias to it stands for */
    unsigned height;
};

#define NO_BREAK_SPACE "\u00a0" /* as in text copied from a web page */

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    size_t size;
    struct pool *pool;
    struct map anchors;
    size_t weight;
    unsigned depth, deepest;
    struct error *err;
};

/* The members of a list or a map while it is read. */
struct collection {
    struct member *members;
    size_t count;
    struct map keys;
};

static int read_value(struct reader *reader, const struct value **out);

static struct value place_of(yaml_mark_t mark)
{
    return (struct value){ .line = mark.line + 1, .column = mark.column + 1, .text = "" };
}

static struct value place_at_offset(const struct reader *reader, size_t offset)
{
    yaml_mark_t mark = { 0 };

    for (size_t i = 0; i < MIN(offset, reader->size); i++) {
        mark.line += reader->text[i] == '\n';
        mark.column = reader->text[i] == '\n' ? 0 : mark.column + 1;
    }
    return place_of(mark);
}

static const char *syntax_hint(const char *problem)
{
    if (strstr(problem, "tab") || strstr(problem, "cannot start any token"))
        return "indent with spaces, not tabs, and put quotes around text that starts with '@'";
    if (strstr(problem, "expected ','"))
        return "close each { and [; inside them, put quotes around text such as \"n[1-4]\"";
    return "check the indentation, and that a space follows each key's colon";
}

static int syntax_error(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    struct value at = place_of(parser->problem_mark);

    if (parser->error == YAML_READER_ERROR) {
        at = place_at_offset(reader, parser->problem_offset);
        value_error(reader->err, &at, "this is not a text file: %s", problem);
        return error_hint(reader->err, "save it as UTF-8");
    }
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        value_error(reader->err, &at, "bad YAML: %s %s from line %zu", problem, parser->context,
                    parser->context_mark.line + 1);
    else
        value_error(reader->err, &at, "bad YAML: %s", problem);
    if (memmem(reader->text, reader->size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return error_hint(reader->err, "replace the file's no-break spaces with plain ones; or %s",
                          syntax_hint(problem));
    return error_hint(reader->err, "%s", syntax_hint(problem));
}

static int advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? 0 : syntax_error(reader);
}

static int account_for(struct reader *reader, const struct value *at, size_t weight,
                       unsigned height)
{
    reader->weight += weight;
    reader->deepest = MAX(reader->deepest, reader->depth + height);
    if (reader->deepest > VALUE_MAX_DEPTH)
        return value_error(reader->err, at, "this is nested more than %d deep", VALUE_MAX_DEPTH);
    if (reader->weight > VALUE_MAX_COUNT) {
        value_error(reader->err, at, "the file has over %d values once its aliases are expanded",
                    VALUE_MAX_COUNT);
        return error_hint(reader->err, "share settings through profiles and ranges of nodes");
    }
    return 0;
}

static int read_alias(struct reader *reader, const struct value **out)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct anchor *anchor = map_get(&reader->anchors, name);
    struct value at = place_of(reader->event.start_mark);

    if (!anchor)
        return value_error(reader->err, &at, "no anchor &%s ends before this alias", name);
    *out = anchor->value;
    return account_for(reader, &at, anchor->weight, anchor->height);
}

static int read_scalar(struct reader *reader, struct value *value)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    bool plain = reader->event.data.scalar.plain_implicit;

    if (strlen(text) != reader->event.data.scalar.length)
        return value_error(reader->err, value, "text cannot hold a NUL");
    if (plain && !*text) {
        value->kind = VALUE_EMPTY;
    } else if (plain && (streq(text, "~") || strcasecmp(text, "null") == 0)) {
        value->kind = VALUE_NULL;
    } else {
        value->kind = VALUE_TEXT;
        value->text = pool_adopt(reader->pool, xstrdup(text));
    }
    return 0;
}

static void collection_add(struct collection *into, struct member member)
{
    *ARRAY_PUSH(into->members, into->count) = member;
    if (member.key)
        map_put(&into->keys, member.key->text, (void *)member.key);
}

/* Adds what `<<` brings. The map's own keys win, and then the earlier of several maps. */
static int inherit(struct collection *into, const struct value *from, struct error *err)
{
    if (from->kind != VALUE_MAP && from->kind != VALUE_LIST)
        return value_error(err, from, "'<<' takes a map or a list of maps");
    for (size_t i = 0; i < from->count; i++) {
        const struct member *member = &from->members[i];

        if (!member->key && inherit(into, member->value, err) < 0)
            return error_result(err);
        if (member->key && !map_get(&into->keys, member->key->text))
            collection_add(into, *member);
    }
    return 0;
}

static int read_key(struct reader *reader, const struct collection *map, const struct value **key)
{
    if (read_value(reader, key) < 0)
        return error_result(reader->err);
    if ((*key)->kind != VALUE_TEXT) {
        value_error(reader->err, *key, "a key must be text");
        return error_hint(reader->err, "put quotes around it");
    }

    const struct value *earlier = map_get(&map->keys, (*key)->text);

    if (earlier) {
        value_error(reader->err, *key, "duplicate key '%s': it is also on line %u", earlier->text,
                    earlier->line);
        return error_hint(reader->err, "merge the two, or rename one");
    }
    return advance(reader);
}

static int read_members(struct reader *reader, bool is_map, struct collection *into)
{
    struct collection inherited = { 0 };
    int result;

    while ((result = advance(reader)) == 0 && reader->event.type != YAML_MAPPING_END_EVENT &&
           reader->event.type != YAML_SEQUENCE_END_EVENT) {
        struct member member = { 0 };

        if (is_map && (result = read_key(reader, into, &member.key)) < 0)
            break;
        if ((result = read_value(reader, &member.value)) < 0)
            break;
        if (member.key && streq(member.key->text, "<<"))
            collection_add(&inherited, (struct member){ .value = member.value });
        else
            collection_add(into, member);
    }
    for (size_t i = 0; result == 0 && i < inherited.count; i++)
        result = inherit(into, inherited.members[i].value, reader->err);
    free(inherited.members);
    return result;
}

static int read_collection(struct reader *reader, struct value *value)
{
    struct collection collection = { 0 };

    value->kind = reader->event.type == YAML_MAPPING_START_EVENT ? VALUE_MAP : VALUE_LIST;
    reader->depth++;

    int result = read_members(reader, value->kind == VALUE_MAP, &collection);

    reader->depth--;
    value->members = pool_adopt(reader->pool, collection.members);
    value->count = collection.count;
    map_free(&collection.keys, NULL);
    return result;
}

/* Reads the value that starts with the current event, and stops on its last event. */
static int read_value(struct reader *reader, const struct value **out)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, out);

    /* Scalars, sequences and mappings all start with these two fields. */
    const char *name = (const char *)reader->event.data.scalar.anchor;
    const char *tag = (const char *)reader->event.data.scalar.tag;
    AUTO_FREE char *anchor_name = name ? xstrdup(name) : NULL;
    struct value *value = pool_alloc(reader->pool, 1, sizeof(*value));
    size_t weight_before = reader->weight;
    unsigned deepest_before = reader->deepest;

    *value = place_of(reader->event.start_mark);
    *out = value;
    if (tag && !starts_with(tag, STANDARD_TAG)) {
        value_error(reader->err, value, "the tag '%s' has no meaning here", tag);
        return error_hint(reader->err, "put quotes around text that starts with '!'");
    }
    reader->deepest = 0;
    if (account_for(reader, value, 1, 1) < 0 ||
        (reader->event.type == YAML_SCALAR_EVENT ? read_scalar : read_collection)(reader, value))
        return error_result(reader->err);
    if (anchor_name) {
        struct anchor *anchor = pool_alloc(reader->pool, 1, sizeof(*anchor));

        *anchor = (struct anchor){ value, reader->weight - weight_before,
                                   reader->deepest - reader->depth };
        map_put(&reader->anchors, anchor_name, anchor);
    }
    reader->deepest = MAX(reader->deepest, deepest_before);
    return 0;
}

/* Stops on the first event of the next document's value, or at the end of the stream. */
static int next_document(struct reader *reader)
{
    int result;

    do
        result = advance(reader);
    while (result == 0 && (reader->event.type == YAML_STREAM_START_EVENT ||
                           reader->event.type == YAML_DOCUMENT_START_EVENT ||
                           reader->event.type == YAML_DOCUMENT_END_EVENT));
    return result;
}

static int read_stream(struct reader *reader, const struct value **out)
{
    static const struct value nothing = { VALUE_EMPTY, .line = 1, .column = 1, .text = "" };
    int result;

    *out = &nothing;
    while ((result = next_document(reader)) == 0 && reader->event.type != YAML_STREAM_END_EVENT) {
        const struct value *document;

        if (read_value(reader, &document) < 0)
            return error_result(reader->err);
        if (value_is_set(*out) && value_is_set(document)) {
            value_error(reader->err, document, "a second YAML document starts here");
            return error_hint(reader->err, "remove the '---' above it");
        }
        if (value_is_set(document))
            *out = document;
    }
    return result;
}

int value_read(struct pool *pool, const char *text, size_t size, const struct value **out,
               struct error *err)
{
    struct reader reader = { .text = size ? text : "", .size = size, .pool = pool, .err = err };

    if (!yaml_parser_initialize(&reader.parser))
        return error_set(err, ENOMEM, "out of memory");
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)reader.text, size);

    int result = read_stream(&reader, out);

    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    map_free(&reader.anchors, NULL);
    return result;
}
