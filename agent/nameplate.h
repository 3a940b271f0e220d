/* Tells the head which machine this is: its serial number, UUID, model and cards. */
#pragma once
#include "agent/agent.h"

extern const struct agent_module nameplate_module;
