#include "cli/drover/node_call.h"

#include "base/strbuf.h"
#include "proto/core.pb-c.h"

int node_call_send(int fd, uint32_t id, const char *node, const ProtobufCMessage *message,
                   struct error *err)
{
    AUTO_STRBUF struct strbuf body = { 0 };
    Pb__Packed packed = PB__PACKED__INIT;
    Pb__NodeCall call = PB__NODE_CALL__INIT;

    message_pack(message, &body);
    packed.name = (char *)message->descriptor->short_name;
    packed.body = message_bytes(&body);
    call.node = (char *)node;
    call.request = &packed;
    return wire_send(fd, FRAME_REQUEST, id, &call.base, err);
}
