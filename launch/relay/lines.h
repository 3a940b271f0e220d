/* Cuts one task's output into whole lines and labels them, so that tasks can share a stream. */
#pragma once
#include "base/strbuf.h"

/* A line that grows longer than this is passed on in pieces. */
#define LINES_MAX_HELD (64u << 10)

struct lines {
    char label[16]; /* empty for none */
    bool unbuffered;
    bool in_line; /* what was passed on ends in the middle of a line */
    struct strbuf held;
};

/* Ranks are aligned to the widest among `ntasks`. */
void lines_set_label(struct lines *lines, uint32_t rank, uint32_t ntasks);

/* Appends what is ready to `out`. Without a label, no byte is added or changed. */
void lines_add(struct lines *lines, const char *bytes, size_t size, struct strbuf *out);

/* Appends the rest, and ends a labelled line. Frees what it held. */
void lines_finish(struct lines *lines, struct strbuf *out);
