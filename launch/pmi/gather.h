/* Barriers, as the root relay sees them. */
#pragma once
#include "base/map.h"
#include "launch/pmi/pmi.h"

#define GATHER_PIECE_SIZE (1u << 20)

/* Adds a node's part to those in `open`. The last one has them all sent, as PmiRelease messages. */
void gather_add(struct map *open, const Pb__PmiGather *part, pmi_send_fn *send, void *arg);
