#include "config/value.h"

static size_t find_index(const struct value *map, const char *key)
{
    size_t i = 0;

    while (i < map->count && !streq(map->members[i].key->text, key))
        i++;
    return i;
}

const struct member *value_member(const struct value *map, const char *key)
{
    if (!map || map->kind != VALUE_MAP)
        return NULL;

    size_t i = find_index(map, key);

    return i < map->count && value_is_set(map->members[i].value) ? &map->members[i] : NULL;
}

const struct value *value_get(const struct value *map, const char *key)
{
    const struct member *member = value_member(map, key);

    return member ? member->value : NULL;
}

size_t value_count(const struct value *list)
{
    if (!list)
        return 0;
    return list->kind == VALUE_TEXT ? 1 : list->count;
}

const struct value *value_item(const struct value *list, size_t index)
{
    return list->kind == VALUE_TEXT ? list : list->members[index].value;
}

const struct value *value_new_text(struct pool *pool, const char *text)
{
    struct value *value = pool_alloc(pool, 1, sizeof(*value));

    *value = (struct value){ .kind = VALUE_TEXT, .text = pool_printf(pool, "%s", text) };
    return value;
}

const struct value *value_new_list(struct pool *pool, const struct strlist *texts)
{
    struct value *list = pool_alloc(pool, 1, sizeof(*list));
    struct member *items = pool_alloc(pool, texts->count, sizeof(*items));

    for (size_t i = 0; i < texts->count; i++)
        items[i].value = value_new_text(pool, texts->items[i]);
    *list = (struct value){ VALUE_LIST, .text = "", .members = items, .count = texts->count };
    return list;
}

/* A map that is still being filled in. */
struct draft {
    struct value *map;
    struct member *members;
};

static struct draft draft_from(struct pool *pool, const struct value *map, size_t room)
{
    size_t count = map && map->kind == VALUE_MAP ? map->count : 0;
    struct draft draft = { pool_alloc(pool, 1, sizeof(struct value)),
                           pool_alloc(pool, count + room, sizeof(struct member)) };

    *draft.map = (struct value){ VALUE_MAP, .text = "", .members = draft.members, .count = count };
    if (count)
        memcpy(draft.members, map->members, count * sizeof(struct member));
    return draft;
}

/* A member with no value removes its key. */
static void draft_put(const struct draft *draft, struct member member)
{
    size_t i = find_index(draft->map, member.key->text);

    if (member.value) {
        draft->map->count += i == draft->map->count;
        draft->members[i] = member;
    } else if (i < draft->map->count) {
        memmove(&draft->members[i], &draft->members[i + 1],
                (--draft->map->count - i) * sizeof(member));
    }
}

const struct value *value_with(struct pool *pool, const struct value *map, const char *key,
                               const struct value *value)
{
    struct draft draft = draft_from(pool, map, 1);

    draft_put(&draft, (struct member){ .key = value_new_text(pool, key), .value = value });
    return draft.map;
}

const struct value *value_merge(struct pool *pool, const struct value *under,
                                const struct value *over, const char *origin)
{
    struct draft draft = draft_from(pool, under, over->count);

    draft.map->line = over->line;
    draft.map->column = over->column;
    for (size_t i = 0; i < over->count; i++) {
        const struct value *key = over->members[i].key, *value = over->members[i].value;

        if (value->kind == VALUE_EMPTY)
            continue;
        if (value->kind == VALUE_NULL)
            value = NULL;
        else if (value->kind == VALUE_MAP)
            value = value_merge(pool, value_get(under, key->text), value, origin);
        draft_put(&draft, (struct member){ key, value, origin });
    }
    return draft.map;
}
