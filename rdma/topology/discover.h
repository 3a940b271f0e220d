/* Reads a live subnet through this machine's adapter. */
#pragma once
#include "proto/subnet.pb-c.h"

struct error;

/* NULL and 0 take the first adapter and port that are up. It blocks, and changes nothing. */
int subnet_discover(const char *adapter, unsigned port, Pb__IbSubnet **out, struct error *err);
