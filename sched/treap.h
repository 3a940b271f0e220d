/* An ordered set that also finds its first element of at most a given weight, in log time. */
#pragma once
#include "base/util.h"

/* Part of the element. Ordered by key, then by serial, which must be unique. */
struct treap {
    struct treap *left, *right;
    uint64_t key, serial;
    uint32_t weight;
    uint32_t lightest; /* in this subtree */
};

void treap_insert(struct treap **root, struct treap *item);
void treap_remove(struct treap **root, struct treap *item);

/* These give NULL if there is none. */
struct treap *treap_first_within(struct treap *root, int64_t weight);
struct treap *treap_next(struct treap *root, const struct treap *after); /* NULL: the first */

static inline bool treap_before(const struct treap *a, const struct treap *b)
{
    return a->key != b->key ? a->key < b->key : a->serial < b->serial;
}
