#include "base/strbuf.h"

#include "base/xalloc.h"

char *strbuf_extend(struct strbuf *buf, size_t size)
{
    if (buf->length + size >= buf->capacity) {
        buf->capacity = MAX(buf->capacity * 2, buf->length + size + 32);
        buf->data = xreallocarray(buf->data, buf->capacity, 1);
    }
    buf->length += size;
    buf->data[buf->length] = '\0';
    return buf->data + buf->length - size;
}

void strbuf_add(struct strbuf *buf, const void *bytes, size_t size)
{
    char *room = strbuf_extend(buf, size);

    if (size)
        memcpy(room, bytes, size);
}

void strbuf_puts(struct strbuf *buf, const char *text)
{
    strbuf_add(buf, text, strlen(text));
}

void strbuf_putc(struct strbuf *buf, char c)
{
    strbuf_add(buf, &c, 1);
}

void strbuf_printf(struct strbuf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    strbuf_puts(buf, text);
    free(text);
}

void strbuf_truncate(struct strbuf *buf, size_t length)
{
    if (length < buf->length) {
        buf->length = length;
        buf->data[length] = '\0';
    }
}

const char *strbuf_text(const struct strbuf *buf)
{
    return buf->data ? buf->data : "";
}

char *strbuf_take(struct strbuf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");

    *buf = (struct strbuf){ 0 };
    return text;
}

void strbuf_free(struct strbuf *buf)
{
    free(buf->data);
    *buf = (struct strbuf){ 0 };
}
