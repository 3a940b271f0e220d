/* `drover exec`: commands run as root in the node's image. The caller pulls their output. */
#pragma once
#include "agent/agent.h"

extern const struct agent_module exec_module;
