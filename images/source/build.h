/* The default image, built from this machine's apt sources and kept in a cache. */
#pragma once
#include "base/strlist.h"

struct error;

#define BUILD_CACHE_DIR "/var/cache/drover"

/*
 * Returns a descriptor of the squashfs with these further packages. It is built, which needs root,
 * unless the cache has it and `refresh` is false. Waits for another build of the same. Says what it
 * does on stderr.
 */
int build_image(const struct strlist *packages, bool refresh, struct error *err);

/* Where build_image keeps that build. The caller frees it. */
char *build_cache_path(const struct strlist *packages);
