/* Replaces the programs in the initramfs. Init then starts the new agent, which adopts the jobs. */
#pragma once
#include "agent/agent.h"

extern const struct agent_module upgrade_module;
