/* Cuts data where its content says, so that a change moves only the chunks around it. */
#pragma once
#include "base/util.h"

/* The size of the first chunk. Pass at least CHUNK_MAX_SIZE bytes, or all that are left. */
size_t chunker_cut(const uint8_t *bytes, size_t size);
