/* Drover's own part of a node's initramfs. */
#pragma once

struct cpio;
struct error;

/* Adds init and the node's programs, from the folder of the running one. */
int programs_add_all(struct cpio *cpio, struct error *err);

/* Adds the program `source` as `path`, with its loader and libraries, and without their symbols. */
int programs_add(struct cpio *cpio, const char *source, const char *path, struct error *err);
