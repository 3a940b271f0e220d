/* Fetches the node's files from the head, and keeps every node root up with them. */
#pragma once
#include "agent/agent.h"
#include "agent/boot/furnish.h"

/* It comes before the boot module, so that the files are here by the time that a root is built. */
extern const struct agent_module files_agent_module;

int files_furnish(const struct furnishing *job, struct error *err);
