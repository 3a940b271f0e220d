/* A YAML document as a tree that remembers where each part was written. A pool owns it. */
#pragma once
#include "base/error.h"
#include "config/pool.h"

struct strbuf;

#define VALUE_MAX_DEPTH 32
#define VALUE_MAX_COUNT 4000000 /* in a document, with its aliases expanded */

enum value_kind {
    VALUE_EMPTY, /* nothing follows the key, which is as if the key were not there */
    VALUE_NULL,  /* `null` or `~`, which takes back an inherited value */
    VALUE_TEXT,
    VALUE_LIST,
    VALUE_MAP,
};

struct member {
    const struct value *key; /* text; NULL in a list */
    const struct value *value;
    const char *origin; /* set by value_merge() */
};

/* Aliases make one value a part of several others, so a value never changes. */
struct value {
    enum value_kind kind;
    unsigned line, column;
    const char *text; /* "" unless it is text */
    const struct member *members;
    size_t count;
};

/* Records a cause that starts with "LINE:COL: ", and gives -EINVAL. */
#define value_error(err, at, ...) (error_record(err, EINVAL, __VA_ARGS__), value_locate(err, at))
/* Puts "LINE:COL: " before the cause. */
#define value_locate(err, at)                                                                      \
    ((err)->code = EINVAL, error_prefix(err, "%u:%u", (at)->line, (at)->column))

/* Reads UTF-8 or UTF-16, and resolves aliases and `<<`. Fails as value_error() does. */
int value_read(struct pool *pool, const char *text, size_t size, const struct value **out,
               struct error *err);
/* Appends it as a YAML document. */
int value_write(const struct value *value, struct strbuf *out, struct error *err);

static inline bool value_is_set(const struct value *value)
{
    return value && value->kind != VALUE_EMPTY && value->kind != VALUE_NULL;
}

/* Both give NULL for a key that is absent or has no value, and accept NULL for the map. */
const struct member *value_member(const struct value *map, const char *key);
const struct value *value_get(const struct value *map, const char *key);

/* These take text as a list of one item, and NULL as an empty list. */
size_t value_count(const struct value *list);
const struct value *value_item(const struct value *list, size_t index);

const struct value *value_new_text(struct pool *pool, const char *text);
const struct value *value_new_list(struct pool *pool, const struct strlist *texts);

/* A copy of `map`, which may be NULL, with `value` under the key. A NULL value removes the key. */
const struct value *value_with(struct pool *pool, const struct value *map, const char *key,
                               const struct value *value);

/*
 * Lays the map `over` on the map `under`, which may be NULL. Maps merge by key, a null removes its
 * key, and anything else replaces. What comes from `over` is marked with `origin`.
 */
const struct value *value_merge(struct pool *pool, const struct value *under,
                                const struct value *over, const char *origin);
