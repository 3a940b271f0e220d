/* What the node's users see of the agent: its socket, and the job commands that talk to it. */
#pragma once
#include "agent/agent.h"

extern const struct agent_module clients_module;
