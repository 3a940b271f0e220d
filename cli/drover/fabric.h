/* The subcommands of `drover fabric`. */
#pragma once
#include "base/command.h"
