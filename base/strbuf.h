/* A growing buffer of text or bytes. A zeroed one is empty. */
#pragma once
#include "base/util.h"

struct strbuf {
    char *data; /* NULL until something is added; then always followed by a NUL */
    size_t length;
    size_t capacity;
};

#define AUTO_STRBUF AUTO(strbuf_free)

void strbuf_add(struct strbuf *buf, const void *bytes, size_t size);
char *strbuf_extend(struct strbuf *buf, size_t size); /* returns the new bytes, to be filled */
void strbuf_puts(struct strbuf *buf, const char *text);
void strbuf_putc(struct strbuf *buf, char c);
PRINTF_LIKE(2, 3) void strbuf_printf(struct strbuf *buf, const char *format, ...);
void strbuf_truncate(struct strbuf *buf, size_t length);
const char *strbuf_text(const struct strbuf *buf); /* never NULL */
char *strbuf_take(struct strbuf *buf);             /* never NULL; leaves the buffer empty */
void strbuf_free(struct strbuf *buf);
