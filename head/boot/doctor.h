/* `drover doctor`: what would stop a node from booting. */
#pragma once
#include "head/head.h"

extern const struct head_module doctor_module;
