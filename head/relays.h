/* Gives an srun on the head its relay. */
#pragma once
#include "head/head.h"

extern const struct head_module relays_module;
