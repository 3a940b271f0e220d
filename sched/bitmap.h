/* A set of small numbers, as an array of words. */
#pragma once
#include "base/xalloc.h"

static inline size_t bitmap_words(size_t bits)
{
    return (bits + 63) / 64;
}

static inline uint64_t *bitmap_new(size_t bits)
{
    return xcalloc(bitmap_words(bits) + 1, sizeof(uint64_t));
}

static inline bool bitmap_has(const uint64_t *map, size_t bit)
{
    return map[bit / 64] >> (bit % 64) & 1;
}

static inline void bitmap_put(uint64_t *map, size_t bit, bool value)
{
    map[bit / 64] = (map[bit / 64] & ~(UINT64_C(1) << bit % 64)) | (uint64_t)value << bit % 64;
}
