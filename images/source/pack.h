/* Makes a squashfs. The same tree always gives the same bytes. */
#pragma once
#include "images/source/tree.h"

/* Writes to an empty file. A tree can be packed once. SIGPIPE must not kill. */
int pack_tree(struct tree *tree, int fd, struct error *err);

/*
 * Reads a folder, a tar ("-" is stdin) or a container image, and packs it. A squashfs is taken as
 * it is. Returns a descriptor of the result, and appends what could not be kept to `warnings`.
 */
int pack_source(const char *source, struct strlist *warnings, struct error *err);
