/* A message for a node, which the head passes on. */
#pragma once
#include "proto/wire.h"

/* Sends it as request `id` on a connection to the head. The node's reply comes with that id. */
int node_call_send(int fd, uint32_t id, const char *node, const ProtobufCMessage *message,
                   struct error *err);
