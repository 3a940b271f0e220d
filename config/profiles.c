/* Puts profiles in order and merges them. */
#include "base/strbuf.h"
#include "config/resolve.h"

#define MAX_LAYERS 256

struct profile {
    const char *name, *origin;
    const struct value *settings;
    struct strlist layers; /* what it includes, from the weakest, and then itself */
};

/* The profiles whose includes are being followed, innermost first. */
struct trail {
    const struct profile *profile;
    const struct trail *outer;
    size_t length;
};

static int order_layers(struct cluster *cluster, const struct value *names,
                        const struct trail *trail, struct strlist *layers, struct error *err);

static void print_trail(const struct trail *trail, const struct profile *start, struct strbuf *out)
{
    if (trail->profile != start && trail->outer)
        print_trail(trail->outer, start, out);
    strbuf_printf(out, "%s -> ", trail->profile->name);
}

static int check_circle(const struct value *name, const struct profile *profile,
                        const struct trail *trail, struct error *err)
{
    AUTO_STRBUF struct strbuf circle = { 0 };

    for (const struct trail *step = trail; step; step = step->outer) {
        if (step->profile == profile) {
            print_trail(trail, profile, &circle);
            value_error(err, name, "circular profile include: %s%s", circle.data, profile->name);
            return error_hint(err, "remove one of these includes to break the cycle");
        }
    }
    return 0;
}

static int too_many_layers(const struct value *name, struct error *err)
{
    return value_error(err, name, "this makes more than %d profiles apply at once", MAX_LAYERS);
}

/* Puts the layers of a profile in order, unless that is done. `name` is where it is referred to. */
static int prepare_profile(struct cluster *cluster, struct profile *profile,
                           const struct value *name, const struct trail *trail, struct error *err)
{
    struct trail inner = { profile, trail, trail ? trail->length + 1 : 1 };

    if (check_circle(name, profile, trail, err) < 0)
        return error_result(err);
    if (profile->layers.count)
        return 0;
    if (inner.length > MAX_LAYERS)
        return too_many_layers(name, err);

    int result = order_layers(cluster, value_get(profile->settings, "include"), &inner,
                              &profile->layers, err);

    strlist_add(&profile->layers, profile->name);
    pool_adopt_list(&cluster->store->pool, &profile->layers);
    return result;
}

/*
 * A profile that several others include applies once, before the first of them, so that it does not
 * undo what they set. One that is named outright applies where it is named.
 */
static int order_layers(struct cluster *cluster, const struct value *names,
                        const struct trail *trail, struct strlist *layers, struct error *err)
{
    for (size_t i = 0; i < value_count(names); i++) {
        const struct value *name = value_item(names, i);
        struct profile *profile = map_get(&cluster->store->profiles, name->text);

        if (!profile) {
            value_error(err, name, "unknown profile '%s'", name->text);
            return hint_at_name(cluster_section(cluster, "profiles"), name->text,
                                "define the missing profile under 'profiles'", err);
        }
        if (prepare_profile(cluster, profile, name, trail, err) < 0)
            return error_result(err);
        for (size_t j = layers->count; j-- > 0;) {
            if (streq(layers->items[j], profile->name))
                strlist_remove(layers, j);
        }
        for (size_t j = 0; j < profile->layers.count; j++) {
            if (!strlist_contains(layers, profile->layers.items[j]))
                strlist_add(layers, profile->layers.items[j]);
        }
        if (layers->count > MAX_LAYERS)
            return too_many_layers(name, err);
    }
    return 0;
}

int resolve_profiles(struct cluster *cluster, struct error *err)
{
    const struct value *section = cluster_section(cluster, "profiles");
    struct pool *pool = &cluster->store->pool;

    for (size_t i = 0; i < section->count; i++) {
        struct profile *profile = pool_alloc(pool, 1, sizeof(*profile));

        profile->name = section->members[i].key->text;
        profile->origin = pool_printf(pool, "profile %s", profile->name);
        profile->settings = section->members[i].value;
        map_put(&cluster->store->profiles, profile->name, profile);
    }
    /* Also those that no node uses. */
    for (size_t i = 0; i < section->count; i++) {
        const struct value *name = section->members[i].key;

        if (prepare_profile(cluster, map_get(&cluster->store->profiles, name->text), name, NULL,
                            err) < 0)
            return error_result(err);
    }
    return 0;
}

int resolve_layers(struct cluster *cluster, const struct value *entry, struct node_config *node,
                   struct error *err)
{
    struct pool *pool = &cluster->store->pool;
    const struct value *merged = NULL;
    int result = order_layers(cluster, value_get(entry, "profiles"), NULL, &node->profiles, err);

    pool_adopt_list(pool, &node->profiles);
    if (result < 0)
        return result;
    for (size_t i = 0; i < node->profiles.count; i++) {
        const struct profile *profile = map_get(&cluster->store->profiles, node->profiles.items[i]);

        merged = value_merge(pool, merged, profile->settings, profile->origin);
    }
    node->merged = value_merge(pool, merged, entry, "node");
    return 0;
}
