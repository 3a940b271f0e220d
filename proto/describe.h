/* Any message, by its name, and as one line of text. */
#pragma once
#include "proto/wire.h"

/* Made from proto/ by the build. Ends with NULL. */
extern const ProtobufCMessageDescriptor *const message_types[];

const ProtobufCMessageDescriptor *message_type_named(const char *name); /* NULL if unknown */

/*
 * Appends the fields that are set: nodes="n1" resume=true. Of secrets and of `bytes`, which hold
 * scripts, environments and keys, it gives only the size; but it spells out `argv`. A Packed
 * message is opened. Long texts and lists are cut short.
 */
void message_describe(const ProtobufCMessage *message, struct strbuf *out);
