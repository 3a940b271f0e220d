/* SHA-256, which names every chunk and every image. */
#pragma once
#include "base/util.h"

struct error;

struct hash {
    uint8_t bytes[32];
};

/* Returned by value, for use in an argument list. */
struct hash_text {
    char text[65];
};

struct hash hash_of(const void *bytes, size_t size);
int hash_of_file(int fd, struct hash *hash); /* all of it; fails with a negative errno */
struct hash_text hash_text(const struct hash *hash);
int hash_parse(const char *text, struct hash *hash, struct error *err);

static inline bool hash_equal(const struct hash *a, const struct hash *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool hash_is_among(const struct hash *hash, const struct hash *others, size_t count)
{
    while (count && !hash_equal(hash, &others[count - 1]))
        count--;
    return count > 0;
}
