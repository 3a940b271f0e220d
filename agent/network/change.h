/* The parts of network_change() that others need. They block. */
#pragma once
#include "agent/agent.h"

/* Puts back the setup in force, after an agent died in the middle of a change. */
void network_recover(const struct agent *agent);

/*
 * Whether a new connection gets full-sized packets to that port, and an answer back, by the
 * deadline. An open one would not do: it keeps the segment size that it began with.
 */
int network_reach(const char *address, uint16_t port, int64_t patience_ms, struct error *err);
