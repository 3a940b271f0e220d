/* What lets the head know a request that is sent again after a lost reply. */
#pragma once
#include "proto/wire.h"

#define TOKEN_SIZE 16

/* Fills `token`, and returns a field that borrows it. */
ProtobufCBinaryData token_make(uint8_t token[TOKEN_SIZE]);
