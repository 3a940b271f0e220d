/* Messages carried inside others. */
#pragma once
#include "proto/core.pb-c.h"
#include "proto/wire.h"

/* Each borrows from its argument. The frame is a request; `packed` may be NULL, which fails. */
int frame_from_packed(const Pb__Packed *packed, struct frame *frame, struct error *err);
Pb__Packed frame_to_packed(const struct frame *frame);

/* Packs the message into the empty `body`, which the frame borrows. */
void frame_from_message(const ProtobufCMessage *message, struct strbuf *body, struct frame *frame);
