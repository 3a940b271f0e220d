/* The subcommands of `drover fabric`. */
#pragma once
#include "base/command.h"

extern const struct command fabric_show_command;
extern const struct command fabric_test_command;
extern const struct command fabric_scan_command, fabric_opensm_command;
