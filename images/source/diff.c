#include "images/source/diff.h"

#include "base/error.h"
#include "base/spawn.h"
#include "base/xalloc.h"
#include "images/source/read.h"

#include <fcntl.h>

struct comparison {
    void (*found)(const struct change *change, void *arg);
    void *arg;
};

static int survey(int fd, struct tree *tree, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot make a pipe: %m");

    const int fds[] = { -1, ends[1], STDERR_FILENO, fd };
    const struct spawn unpacker = {
        .argv = SPAWN_ARGV("sqfs2tar", "--root-becomes=.", "--no-hard-links", "/proc/self/fd/3"),
        .fds = fds,
        .n_fds = ARRAY_SIZE(fds),
    };
    pid_t pid = spawn_start(&unpacker, err);

    close(ends[1]);

    int result = pid < 0 ? pid : survey_tar(tree, ends[0], err);

    close(ends[0]);
    if (pid > 0)
        spawn_wait(pid); /* had it failed, the tar would have no end mark */
    return result;
}

static bool same_xattrs(const struct inode *a, const struct inode *b)
{
    bool same = a->n_xattrs == b->n_xattrs;

    for (size_t i = 0; same && i < a->n_xattrs; i++) {
        const struct xattr *x = &a->xattrs[i], *y = &b->xattrs[i];

        same = streq(x->name, y->name) && x->size == y->size &&
               memcmp(x->value, y->value, x->size) == 0;
    }
    return same;
}

static void list_aspects(const struct inode *a, const struct inode *b, struct strlist *aspects)
{
    if ((a->mode ^ b->mode) & S_IFMT)
        return strlist_add(aspects, "type");
    if (!hash_equal(&a->fingerprint, &b->fingerprint) || a->device != b->device ||
        (a->link_target && !streq(a->link_target, b->link_target)))
        strlist_add(aspects, "content");
    if (a->mode != b->mode)
        strlist_add(aspects, "mode");
    if (a->uid != b->uid || a->gid != b->gid)
        strlist_add(aspects, "owner");
    if (!same_xattrs(a, b))
        strlist_add(aspects, "xattrs");
}

static void add_names(const struct dentry *dentry, const struct dentry *except,
                      struct strlist *names)
{
    const struct dentry *child;

    if (!dentry)
        return;
    for (struct map_cursor at = map_start(&dentry->children); (child = map_next(&at));) {
        if (!except || !map_get(&except->children, child->name))
            strlist_add(names, child->name);
    }
}

static void compare(const struct comparison *comparison, const char *path,
                    const struct dentry *before, const struct dentry *after)
{
    struct change change = { !before  ? CHANGE_ADDED
                             : !after ? CHANGE_REMOVED
                                      : CHANGE_MODIFIED,
                             *path ? path : "/",
                             { 0 } };
    AUTO_STRLIST struct strlist names = { 0 };

    if (before && after)
        list_aspects(before->inode, after->inode, &change.aspects);
    if (change.kind != CHANGE_MODIFIED || change.aspects.count)
        comparison->found(&change, comparison->arg);
    strlist_free(&change.aspects);
    add_names(before, NULL, &names);
    add_names(after, before, &names);
    strlist_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *child = xasprintf("%s/%s", path, name);

        compare(comparison, child, before ? map_get(&before->children, name) : NULL,
                after ? map_get(&after->children, name) : NULL);
    }
}

int diff_images(int before_fd, int after_fd, void (*found)(const struct change *change, void *arg),
                void *arg, struct error *err)
{
    AUTO_TREE struct tree before = tree_new();
    AUTO_TREE struct tree after = tree_new();

    if (survey(before_fd, &before, err) < 0 || survey(after_fd, &after, err) < 0)
        return error_result(err);
    compare(&(struct comparison){ found, arg }, "", before.root, after.root);
    return 0;
}
