/* The head's images. The configuration owns which name a node runs, and this owns which version. */
#pragma once
#include "head/head.h"
#include "proto/core.pb-c.h"

struct image_version {
    char *name;
    uint32_t version;
    char digest[65];
    char *kernel;      /* its release; "" if the image has none */
    char *kernel_path; /* in the image */
    char *source;
    uint64_t size_bytes;
    int64_t created;
};

extern const struct head_module images_module;

/*
 * The version that a node runs: the one that it is pinned to; or else the one that other nodes were
 * last given; or else the newest. With `pin` the node keeps it from now on, unless the node boots
 * from the network and it has no kernel. NULL if the head has no image of that name. The result is
 * valid until the loop runs again.
 */
const struct image_version *catalog_node_version(struct head *head, const struct node *node,
                                                 bool pin);

/* The same as a message, which borrows its strings. Without one: false, the name, and version 0. */
bool catalog_node_image(struct head *head, const struct node *node, bool pin, Pb__ImageRef *out);

/* Fails, naming the image, if it has no kernel. */
int catalog_check_bootable(const struct image_version *image, struct error *err);

/*
 * A folder with copies of the files that a version boots with, made as they are asked for. Make and
 * free it on the loop. The rest blocks, and only one may be open at a time. Nothing checks a copy,
 * so none outlasts the close.
 */
struct boot_files *boot_files_new(struct head *head, const struct image_version *image);
void boot_files_free(struct boot_files *files);
const char *boot_files_dir(const struct boot_files *files);
int boot_files_open(struct boot_files *files, struct error *err);
void boot_files_close(struct boot_files *files); /* also after a failure to open */

/*
 * Copies `vmlinuz`, the indexes lib/modules/RELEASE/modules.*, and those of etc/modprobe.d and
 * lib/modprobe.d that the image has.
 */
int boot_files_fetch_kernel(struct boot_files *files, struct error *err);

/*
 * Copies this file or whole folder of the image, under the same path:
 * "lib/modules/RELEASE/kernel/fs/squashfs/squashfs.ko", "lib/firmware/bnx2x". Links are followed
 * inside the image, so the folder holds none. Fails with -ENOENT if the image has no such thing.
 */
int boot_files_fetch(struct boot_files *files, const char *path, struct error *err);
