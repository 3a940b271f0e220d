#include "launch/relay/lines.h"

#include <stdio.h>

void lines_set_label(struct lines *lines, uint32_t rank, uint32_t ntasks)
{
    int width = snprintf(NULL, 0, "%u", ntasks - 1);

    snprintf(lines->label, sizeof(lines->label), "%*u: ", MIN(width, 10), rank);
}

static void pass_on(struct lines *lines, const char *bytes, size_t size, struct strbuf *out)
{
    while (size > 0) {
        const char *newline = lines->label[0] ? memchr(bytes, '\n', size) : NULL;
        size_t length = newline ? (size_t)(newline - bytes) + 1 : size;

        if (!lines->in_line)
            strbuf_puts(out, lines->label);
        strbuf_add(out, bytes, length);
        lines->in_line = bytes[length - 1] != '\n';
        bytes += length;
        size -= length;
    }
}

void lines_add(struct lines *lines, const char *bytes, size_t size, struct strbuf *out)
{
    const char *newline = memrchr(bytes, '\n', size);
    size_t ready = newline ? (size_t)(newline - bytes) + 1 : 0;

    if (lines->unbuffered || (!newline && lines->held.length + size > LINES_MAX_HELD))
        ready = size;
    if (ready > 0) {
        pass_on(lines, lines->held.data, lines->held.length, out);
        strbuf_truncate(&lines->held, 0);
        pass_on(lines, bytes, ready, out);
    }
    if (ready < size)
        strbuf_add(&lines->held, bytes + ready, size - ready);
}

void lines_finish(struct lines *lines, struct strbuf *out)
{
    pass_on(lines, lines->held.data, lines->held.length, out);
    strbuf_free(&lines->held);
    if (lines->label[0] && lines->in_line)
        pass_on(lines, "\n", 1, out);
}
