#include "cli/drover/node_call.h"

#include "base/strbuf.h"
#include "proto/client.h"
#include "proto/packed.h"

struct envelope {
    struct strbuf body;
    struct frame frame;
    Pb__Packed packed;
    Pb__NodeCall call;
};

static void envelope_free(struct envelope *envelope)
{
    strbuf_free(&envelope->body);
}

static const ProtobufCMessage *wrap(struct envelope *envelope, const char *node,
                                    const ProtobufCMessage *message)
{
    frame_from_message(message, &envelope->body, &envelope->frame);
    envelope->packed = frame_to_packed(&envelope->frame);
    pb__node_call__init(&envelope->call);
    envelope->call.node = (char *)node;
    envelope->call.request = &envelope->packed;
    return &envelope->call.base;
}

int node_call_send(int fd, uint32_t id, const char *node, const ProtobufCMessage *message,
                   struct error *err)
{
    AUTO(envelope_free) struct envelope envelope = { 0 };

    return wire_send(fd, FRAME_REQUEST, id, wrap(&envelope, node, message), err);
}

int node_call(struct client *client, const char *node, const ProtobufCMessage *message,
              const ProtobufCMessageDescriptor *reply_type, void *reply, struct error *err)
{
    AUTO(envelope_free) struct envelope envelope = { 0 };

    return client_call(client, wrap(&envelope, node, message), reply_type, reply, err);
}
