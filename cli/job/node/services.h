/* Commands on a node that deal with its services. */
#pragma once
#include "base/command.h"

extern const struct command in_services_command, ssh_admit_command;
