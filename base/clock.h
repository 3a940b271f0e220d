/* The two clocks, in milliseconds. */
#pragma once
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

static inline int64_t clock_read_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Since the kernel started. It never steps, so deadlines use it. */
static inline int64_t clock_steady_ms(void)
{
    return clock_read_ms(CLOCK_MONOTONIC);
}

/* Since 1970. */
static inline int64_t clock_wall_ms(void)
{
    return clock_read_ms(CLOCK_REALTIME);
}

/* For libevent: evtimer_add(timer, TIMEVAL_MS(500)). Evaluates `ms` twice. */
#define TIMEVAL_MS(ms) (&(struct timeval){ (ms) / 1000, (long)((ms) % 1000) * 1000 })
