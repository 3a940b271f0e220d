/* The network setup that is in force, in a file that outlives the agent. For any thread. */
#pragma once
#include "base/util.h"
#include "proto/network.pb-c.h"

struct error;

/* NULL before the first. The caller frees it. */
Pb__NetworkSetup *network_record_load(void);

/* Around a change. Until the end, the record is of what to go back to. */
int network_record_begin(struct error *err);
int network_record_end(const Pb__NetworkSetup *in_force /* or NULL */, struct error *err);
bool network_record_is_open(void);
