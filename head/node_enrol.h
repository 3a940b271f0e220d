/* Certifies the key that a node makes at each boot. */
#pragma once
#include "head/head.h"

extern const struct head_module node_enrol_module;
