/* The shape of a step's tree. Every relay leads a run of the step's nodes. */
#pragma once
#include "base/util.h"

#define TREE_FAN_OUT 8

struct span {
    uint32_t first, end;
};

static inline bool span_holds(struct span span, uint32_t node)
{
    return node >= span.first && node < span.end;
}

/* Cuts a span into at most TREE_FAN_OUT of nearly equal size, and returns how many. */
size_t tree_split(struct span span, struct span parts[TREE_FAN_OUT]);
