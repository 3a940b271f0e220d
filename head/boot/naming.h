/* The admin's side of discovery: `node discover`, `assign`, `forget` and `machines`. */
#pragma once
#include "head/head.h"

extern const struct head_module naming_module;
