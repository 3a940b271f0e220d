/* Shows long work on stderr: a bar on a terminal, and now and then a plain line elsewhere. */
#pragma once
#include "base/util.h"

struct progress {
    const char *what;
    uint64_t total_bytes, done_bytes;
    int64_t due_ms;
    bool on_terminal, drawn;
};

#define AUTO_PROGRESS AUTO(progress_end)

/* `what` is borrowed. The total is 0 if it is not known. Short work shows nothing. */
struct progress progress_start(const char *what, uint64_t total_bytes);
void progress_set(struct progress *progress, uint64_t done_bytes);
void progress_end(struct progress *progress); /* wipes the bar */

static inline void progress_add(struct progress *progress, uint64_t bytes)
{
    progress_set(progress, progress->done_bytes + bytes);
}
