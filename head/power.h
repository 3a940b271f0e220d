/* Switches nodes' power through their BMCs. The program drover-bmc does the talking. */
#pragma once
#include "head/head.h"

extern const struct head_module power_module;

/* `failure` is NULL if the node is on again. It never runs from inside power_cycle. */
typedef void power_fn(const struct error *failure, void *arg);

/* Switches the node off, gives up its jobs, and switches it on. Fails at once if it has no BMC. */
int power_cycle(struct node *node, power_fn *done, void *arg, struct error *err);
