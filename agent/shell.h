/* `drover node shell`: a root shell in the node's image, or in the boot archive. */
#pragma once
#include "agent/agent.h"

extern const struct agent_module shell_module;
