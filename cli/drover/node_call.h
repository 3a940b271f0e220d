/* A message for a node, which the head passes on. */
#pragma once
#include "proto/wire.h"

struct client;

/* Sends it as request `id` on a connection to the head. The node's reply comes with that id. */
int node_call_send(int fd, uint32_t id, const char *node, const ProtobufCMessage *message,
                   struct error *err);

/* Sends it and waits for the node's reply, as client_call does for the head's. */
int node_call(struct client *client, const char *node, const ProtobufCMessage *message,
              const ProtobufCMessageDescriptor *reply_type, void *reply, struct error *err);
