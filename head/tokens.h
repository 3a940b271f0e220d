/* Tokens, with which the dashboard and the API read as a user. */
#pragma once
#include "head/head.h"

extern const struct head_module tokens_module;
