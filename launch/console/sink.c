#include "launch/console/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

void sink_init(struct sink *sink, int fd)
{
    *sink = (struct sink){ .fd = fd };
    sink->closed = fstat(fd, &sink->file) < 0;
}

bool sink_is_same_file(const struct sink *a, const struct sink *b)
{
    return a->file.st_dev == b->file.st_dev && a->file.st_ino == b->file.st_ino;
}

void sink_add(struct sink *sink, const void *bytes, size_t size)
{
    size_t waiting = sink_waiting(sink);

    if (sink->closed || size == 0)
        return;
    if (sink->written > waiting) {
        memmove(sink->queue.data, sink->queue.data + sink->written, waiting);
        strbuf_truncate(&sink->queue, waiting);
        sink->written = 0;
    }
    strbuf_add(&sink->queue, bytes, size);
}

static size_t room(const struct sink *sink)
{
    int unread = 1, capacity = 0;

    if (S_ISREG(sink->file.st_mode) || (S_ISCHR(sink->file.st_mode) && !isatty(sink->fd)))
        return SIZE_MAX;
    if (S_ISFIFO(sink->file.st_mode) && ioctl(sink->fd, FIONREAD, &unread) == 0 && unread == 0)
        capacity = fcntl(sink->fd, F_GETPIPE_SZ);
    return MAX(capacity, PIPE_BUF);
}

int sink_write(struct sink *sink)
{
    const char *bytes = sink->queue.data + sink->written;
    size_t limit = room(sink), size = MIN(sink_waiting(sink), limit);
    /* Whole lines, since another srun may be writing to the same pipe. */
    const char *newline = size < sink_waiting(sink) ? memrchr(bytes, '\n', size) : NULL;
    ssize_t n = write(sink->fd, bytes, newline ? (size_t)(newline - bytes) + 1 : size);

    if (n < 0 && errno != EINTR && errno != EAGAIN) {
        int result = -errno;

        sink_close(sink);
        return result;
    }
    sink->written += MAX(n, 0);
    return 0;
}

void sink_close(struct sink *sink)
{
    strbuf_free(&sink->queue);
    sink->written = 0;
    sink->closed = true;
}
