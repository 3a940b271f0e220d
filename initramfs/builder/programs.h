/* Drover's own part of a node's initramfs. */
#pragma once
#include <stdbool.h>

struct cpio;
struct error;
struct strbuf;

/* Adds init and the node's programs, from the folder of the running one. */
int programs_add_all(struct cpio *cpio, struct error *err);

/* Adds the program `source` as `path`, with its loader and libraries, and without their symbols. */
int programs_add(struct cpio *cpio, const char *source, const char *path, struct error *err);

/* Cuts off all that follows the last segment. *loader is the one that it names, or NULL. */
bool programs_strip_elf(struct strbuf *file, char **loader);
