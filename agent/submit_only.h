/* The agent on a site's own host, which is no node: it only passes its users' requests on. */
#pragma once
#include "agent/agent.h"

/*
 * Runs until it is stopped, or the head refuses it. `token_file` may be NULL once the host has
 * joined, since its key and its head's address stay in `state_dir`.
 */
int submit_only_run(struct agent *agent, const char *state_dir, const char *token_file,
                    struct error *err);
