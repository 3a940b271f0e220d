/* `drover-agent probe`: what this machine has. It changes nothing, and needs no head. */
#pragma once
#include "base/command.h"

extern const struct command probe_command;
