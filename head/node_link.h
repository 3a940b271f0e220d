/* The agents' links: Hello, status, heartbeats, and noticing silence. */
#pragma once
#include "head/head.h"

extern const struct head_module node_link_module;
