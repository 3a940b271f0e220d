/* Tells sshd whether a user has a job on this node, and makes the session a part of that job. */
#pragma once
#include "agent/agent.h"

extern const struct agent_module ssh_gate_module;
