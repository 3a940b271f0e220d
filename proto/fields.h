/* Builds and changes messages that own their parts, as unpacked ones do. message_free frees them.
 */
#pragma once
#include "base/xalloc.h"
#include "proto/wire.h"

static inline void *message_new(const ProtobufCMessageDescriptor *type)
{
    void *message = xmalloc(type->sizeof_message);

    protobuf_c_message_init(type, message);
    return message;
}

/* Takes over `text`. NULL is the empty string. */
static inline void field_take_text(char **field, char *text)
{
    if (*field != protobuf_c_empty_string)
        free(*field);
    *field = text ? text : (char *)protobuf_c_empty_string;
}

static inline void field_set_text(char **field, const char *text)
{
    field_take_text(field, is_empty(text) ? NULL : xstrdup(text));
}

/* Appends to a repeated field: FIELD_PUSH(page, jobs, info); */
#define FIELD_PUSH(message, field, value)                                                          \
    do {                                                                                           \
        (message)->field =                                                                         \
            xreallocarray((message)->field, (message)->n_##field + 1, sizeof(*(message)->field));  \
        (message)->field[(message)->n_##field++] = (value);                                        \
    } while (0)
