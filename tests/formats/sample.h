/*
 * A sample message has every field set, to a value that follows from the field's name. So a field
 * that is given another number, type or meaning no longer reads as it should.
 */
#pragma once
#include <stdint.h>

static inline uint32_t sample_number(const char *name)
{
    uint32_t hash = 0;

    while (*name)
        hash = hash * 31 + (unsigned char)*name++;
    return hash % 100000 + 1;
}
