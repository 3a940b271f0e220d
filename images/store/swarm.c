#include "images/store/swarm.h"

#include "base/xalloc.h"

/* Each child takes half from either parent, so a node sends two copies. */
#define MAX_CHILDREN (2 * SWARM_PARENTS)

struct member {
    uint32_t address;
    uint64_t serial;
    unsigned n_children;       /* that are still fetching */
    struct swarm_list sources; /* the parents come first */
    size_t n_parents;
};

/* NULL if it has left, even if it has come back since. */
static struct member *find_source(const struct swarm *swarm, const struct member *child, size_t i)
{
    struct member *source = map_get_id(&swarm->members, child->sources.addresses[i]);

    return source && source->serial < child->serial ? source : NULL;
}

static void add_once(struct swarm_list *list, uint32_t address)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->addresses[i] == address)
            return;
    }
    list->addresses[list->count++] = address;
}

static void find_parents(struct swarm *swarm, struct member *child)
{
    struct map_cursor at = map_start(&swarm->open);

    for (struct member *parent; child->n_parents < SWARM_PARENTS && (parent = map_next(&at));) {
        add_once(&child->sources, parent->address);
        child->n_parents++;
        if (++parent->n_children == MAX_CHILDREN)
            map_remove_id(&swarm->open, parent->address);
    }
    for (size_t i = 0; i < child->n_parents; i++) {
        const struct member *parent = find_source(swarm, child, i);

        if (parent->n_parents && find_source(swarm, parent, 0))
            add_once(&child->sources, parent->sources.addresses[0]);
    }
}

static void leave_parents(struct swarm *swarm, struct member *child)
{
    for (size_t i = 0; i < child->n_parents; i++) {
        struct member *parent = find_source(swarm, child, i);

        if (parent && parent->n_children-- == MAX_CHILDREN)
            map_put_id(&swarm->open, parent->address, parent);
    }
    child->n_parents = child->sources.count = 0;
}

static struct member *join(struct swarm *swarm, uint32_t address, bool fetches)
{
    struct member *member = map_get_id(&swarm->members, address);

    if (member)
        return member;
    member = xmalloc(sizeof(*member));
    *member = (struct member){ .address = address, .serial = swarm->n_joined++ };
    if (fetches)
        find_parents(swarm, member);
    map_put_id(&swarm->members, address, member);
    map_put_id(&swarm->open, address, member);
    return member;
}

struct swarm_list swarm_fetch(struct swarm *swarm, uint32_t address)
{
    struct swarm_list list = { 0 };

    if (map_get_id(&swarm->seeds, address))
        swarm_leave(swarm, address);

    const struct member *member = join(swarm, address, true);

    for (size_t i = 0; i < member->sources.count; i++) {
        if (find_source(swarm, member, i))
            add_once(&list, member->sources.addresses[i]);
    }
    return list;
}

void swarm_complete(struct swarm *swarm, uint32_t address)
{
    struct member *member = join(swarm, address, false);

    leave_parents(swarm, member);
    if (!map_get_id(&swarm->seeds, address))
        map_put_id(&swarm->seeds, address, member);
}

void swarm_leave(struct swarm *swarm, uint32_t address)
{
    AUTO_FREE struct member *member = map_remove_id(&swarm->members, address);

    if (!member)
        return;
    leave_parents(swarm, member);
    map_remove_id(&swarm->open, address);
    map_remove_id(&swarm->seeds, address);
}

struct swarm_list swarm_seeds(struct swarm *swarm)
{
    struct swarm_list list = { 0 };

    while (list.count < MIN(SWARM_SEEDS, map_count(&swarm->seeds))) {
        struct map_cursor at = map_start(&swarm->seeds);
        struct member *seed = map_next(&at);

        add_once(&list, seed->address);
        map_put_id(&swarm->seeds, seed->address, map_remove_id(&swarm->seeds, seed->address));
    }
    return list;
}
