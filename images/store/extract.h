/* Copies files out of a stored image into a folder. */
#pragma once
#include "images/store/store.h"

struct extractor;

int extractor_open(const struct store *store, const struct hash *digest, const char *dir,
                   struct extractor **out, struct error *err);
void extractor_free(struct extractor *extractor); /* accepts NULL */

/* For reading its files into memory. It is freed with the extractor. */
struct squash *extractor_squash(const struct extractor *extractor);

/*
 * Copies a file or a whole folder to the same path, following links inside the image. What is in
 * lib/ may come from usr/lib/. Fails with -ENOENT if the image has no such thing.
 */
int extract_path(struct extractor *extractor, const char *path, struct error *err);

/* Copies the kernel to `vmlinuz`, the indexes of its modules, and modprobe's settings. */
int extract_kernel(struct extractor *extractor, const char *kernel_path, const char *release,
                   struct error *err);
