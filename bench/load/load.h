/* The load generator's made-up cluster, which bench/scale describes to the head in the same terms.
 */
#pragma once
#include "base/command.h"

#define LOAD_HEAD 0x0a0a0001u          /* 10.10.0.1 */
#define LOAD_FIRST_ADDRESS 0x0a0a8000u /* 10.10.128.0 is n1's */
#define LOAD_FIRST_MAC 0x020000000000u
#define LOAD_MAX_NODES 30000
#define LOAD_CORES 64
#define LOAD_MEMORY_MIB 262144

extern const struct command nodes_command, submit_command, netboot_command;

/* The operand at that index as a count. */
int load_count(const struct invocation *call, size_t index, uint64_t max, uint64_t *count,
               struct error *err);

/* Starts to connect from that node's address, and from `port` unless it is 0. -1 sets errno. */
int load_dial(size_t node, uint16_t port, uint16_t head_port);
