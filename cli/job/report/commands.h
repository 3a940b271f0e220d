/* The commands of `drover` that are for users. They work on nodes too. */
#pragma once
#include "base/command.h"

extern const struct command job_command, usage_command;
