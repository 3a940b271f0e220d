/* A folder of chunks with a limit on its size. Those that were read longest ago make room. */
#pragma once
#include "images/hash.h"

/* Adopts what is in the folder, whose name is borrowed. At first there is no limit. */
struct spill *spill_open(const char *dir);
void spill_free(struct spill *spill); /* accepts NULL */

const char *spill_dir(const struct spill *spill);
void spill_set_limit(struct spill *spill, uint64_t bytes);

/* Says that a chunk, which is in the folder, is being read. */
void spill_touch(struct spill *spill, const struct hash *hash, uint64_t size);
