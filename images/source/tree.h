/* A root file system in memory, put together from a folder, an archive or a stack of layers. */
#pragma once
#include "base/map.h"
#include "base/strlist.h"
#include "images/hash.h"

#include <sys/stat.h>

struct archive_entry;
struct error;

struct xattr {
    char *name;
    void *value;
    size_t size;
};

/* Hard links share one. */
struct inode {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    dev_t device;
    int64_t mtime;
    uint64_t size;
    char *link_target;
    struct xattr *xattrs; /* sorted */
    size_t n_xattrs;
    /* A file's bytes are at this path, or else in the tree's spool. */
    char *disk_path;
    uint64_t spool_offset;
    struct hash fingerprint; /* of the bytes, in their place, after survey_tar */
    char *packed_as;         /* for pack.c */
};

struct dentry {
    char *name;
    struct inode *inode;
    struct dentry *parent;
    struct map children; /* by name */
    unsigned layer;      /* the last one that had it */
};

/* What an image cannot hold. */
enum loss { LOSS_ACL, LOSS_XATTR, LOSS_SOCKET, LOSS_MOUNT, LOSS_KINDS };

struct tree {
    struct dentry *root;
    unsigned layer;
    int spool_fd; /* -1 until it is needed */
    uint64_t spool_size;
    struct inode **inodes;
    size_t n_inodes;
    struct {
        size_t count;
        char *example;
    } losses[LOSS_KINDS];
};

#define AUTO_TREE AUTO(tree_free)

struct tree tree_new(void);
void tree_free(struct tree *tree);

/* An inode, owned by the tree, with the entry's attributes and no bytes yet. */
struct inode *tree_new_inode(struct tree *tree, struct archive_entry *entry);

/*
 * Paths are inside the tree: a link on the way to the last name is followed, and ".." is -EINVAL.
 * tree_put replaces what is there, but a folder put on a folder keeps the entries.
 */
int tree_put(struct tree *tree, const char *path, struct inode *inode, struct error *err);
int tree_link(struct tree *tree, const char *path, const char *target, struct error *err);
/* Removes what earlier layers have at the path, or with `keep_folder` what they have in it. */
int tree_hide(struct tree *tree, const char *path, bool keep_folder, struct error *err);

void tree_note_loss(struct tree *tree, enum loss loss, const char *path);
void tree_describe_losses(const struct tree *tree, struct strlist *warnings);
