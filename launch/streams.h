/* What srun and the relays agree on about a step's input and output. */
#pragma once
#include "base/util.h"
#include "proto/relay.pb-c.h"

/* The most that is read from a descriptor at once. */
#define STREAM_CHUNK (64u << 10)

/* How far a sender may be ahead of what has been taken. This bounds every buffer. */
#define STREAM_WINDOW (1u << 20)

/* Progress is reported in whole steps, so that its lag does not add up level by level. */
static inline uint64_t stream_progress(uint64_t total)
{
    return total - total % (STREAM_WINDOW / 4);
}

static inline bool stream_reaches(const Pb__StreamRoute *route, uint32_t rank)
{
    return route->tasks == PB__STREAM_ROUTE__TASKS__ALL ||
           (route->tasks == PB__STREAM_ROUTE__TASKS__ONE && route->rank == rank);
}
