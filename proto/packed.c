#include "proto/packed.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/text.h"

int frame_from_packed(const Pb__Packed *packed, struct frame *frame, struct error *err)
{
    *frame = (struct frame){ .kind = FRAME_REQUEST };
    if (!packed || !text_copy(frame->name, sizeof(frame->name), packed->name))
        return error_set(err, EBADMSG, "a message that should carry another does not");
    frame->body = packed->body.data;
    frame->size = packed->body.len;
    return 0;
}

Pb__Packed frame_to_packed(const struct frame *frame)
{
    Pb__Packed packed = PB__PACKED__INIT;

    packed.name = (char *)frame->name;
    packed.body = (ProtobufCBinaryData){ frame->size, (uint8_t *)frame->body };
    return packed;
}

void frame_from_message(const ProtobufCMessage *message, struct strbuf *body, struct frame *frame)
{
    message_pack(message, body);
    *frame = (struct frame){ FRAME_REQUEST, .body = (uint8_t *)body->data, .size = body->length };
    text_copy(frame->name, sizeof(frame->name), message->descriptor->short_name);
}
