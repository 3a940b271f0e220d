/* A set of the kernel's CPU numbers. A zeroed one is empty. */
#pragma once
#include "base/util.h"

#include <limits.h>

struct error;

#define CPUS_MAX 8192
#define CPUS_WORD_BITS (sizeof(unsigned long) * CHAR_BIT)

/* Laid out as sched_setaffinity wants it. */
struct cpus {
    unsigned long words[CPUS_MAX / CPUS_WORD_BITS];
};

void cpus_add(struct cpus *set, size_t cpu); /* ignores one from CPUS_MAX up */
bool cpus_has(const struct cpus *set, size_t cpu);
bool cpus_is_empty(const struct cpus *set);
void cpus_intersect(struct cpus *set, const struct cpus *other);

/* Hexadecimal, with or without "0x". Fails with -EINVAL. */
int cpus_parse_mask(const char *text, struct cpus *set, struct error *err);

/* The caller frees these. */
char *cpus_mask_text(const struct cpus *set); /* "0x10f" */
char *cpus_list_text(const struct cpus *set); /* "0-3,8" */
