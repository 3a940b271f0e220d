#include "sched/treap.h"

/* A hash stands in for the random height, so that replays are repeatable. */
static uint64_t height(const struct treap *item)
{
    uint64_t bits = item->serial * UINT64_C(0x9e3779b97f4a7c15);

    return (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static struct treap *weigh(struct treap *item)
{
    item->lightest = item->weight;
    if (item->left)
        item->lightest = MIN(item->lightest, item->left->lightest);
    if (item->right)
        item->lightest = MIN(item->lightest, item->right->lightest);
    return item;
}

static void split(struct treap *tree, const struct treap *at, struct treap **left,
                  struct treap **right)
{
    if (!tree) {
        *left = *right = NULL;
    } else if (treap_before(tree, at)) {
        split(tree->right, at, &tree->right, right);
        *left = weigh(tree);
    } else {
        split(tree->left, at, left, &tree->left);
        *right = weigh(tree);
    }
}

static struct treap *join(struct treap *left, struct treap *right)
{
    if (!left || !right)
        return left ? left : right;
    if (height(left) > height(right)) {
        left->right = join(left->right, right);
        return weigh(left);
    }
    right->left = join(left, right->left);
    return weigh(right);
}

void treap_insert(struct treap **root, struct treap *item)
{
    while (*root && height(*root) > height(item)) {
        (*root)->lightest = MIN((*root)->lightest, item->weight);
        root = treap_before(item, *root) ? &(*root)->left : &(*root)->right;
    }
    split(*root, item, &item->left, &item->right);
    *root = weigh(item);
}

void treap_remove(struct treap **root, struct treap *item)
{
    struct treap *top = *root;

    if (top == item) {
        *root = join(item->left, item->right);
        return;
    }
    treap_remove(treap_before(item, top) ? &top->left : &top->right, item);
    weigh(top);
}

struct treap *treap_first_within(struct treap *root, int64_t weight)
{
    while (root && root->lightest <= weight) {
        if (root->left && root->left->lightest <= weight)
            root = root->left;
        else if (root->weight <= weight)
            return root;
        else
            root = root->right;
    }
    return NULL;
}

struct treap *treap_next(struct treap *root, const struct treap *after)
{
    struct treap *next = NULL;

    while (root) {
        if (!after || treap_before(after, root)) {
            next = root;
            root = root->left;
        } else {
            root = root->right;
        }
    }
    return next;
}
