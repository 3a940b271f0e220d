/* Memory for messages that are only read, and dropped together: quicker than malloc by far. */
#pragma once
#include "proto/wire.h"

/* Zeroed is empty. */
struct arena {
    struct arena_block *blocks; /* the newest, and largest, first */
    size_t used;                /* of that one */
};

#define AUTO_ARENA AUTO(arena_free)
void arena_free(struct arena *arena);
void arena_clear(struct arena *arena); /* drops the messages, and keeps the memory */

/* Returns NULL if the message is damaged. It is not for message_free, or field_set_text. */
void *arena_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                   size_t size);
