/*
 * Bytes on their way to one of srun's descriptors. That is shared with other processes and cannot
 * be made non-blocking, so a sink writes only as much as is sure to fit.
 */
#pragma once
#include "base/strbuf.h"

#include <sys/stat.h>

struct sink {
    int fd;
    struct stat file;
    struct strbuf queue;
    size_t written; /* of the queue */
    bool closed;    /* what is added is dropped */
};

void sink_init(struct sink *sink, int fd);
bool sink_is_same_file(const struct sink *a, const struct sink *b);
void sink_add(struct sink *sink, const void *bytes, size_t size);

/* For when poll says that it is writable. A failure is a negative errno, and closes the sink. */
int sink_write(struct sink *sink);
void sink_close(struct sink *sink); /* leaves the descriptor open */

static inline size_t sink_waiting(const struct sink *sink)
{
    return sink->queue.length - sink->written;
}
