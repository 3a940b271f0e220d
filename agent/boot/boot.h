/* Takes a node from its kernel to `ready`, stage by stage. */
#pragma once
#include "agent/agent.h"

extern const struct agent_module boot_agent_module;

/*
 * Only when Drover's init started the agent, and before anything else: reads the kernel command
 * line into `agent`, loads drivers and brings up the boot interface. It blocks, and needs no loop.
 */
int boot_prepare(struct agent *agent, struct error *err);
