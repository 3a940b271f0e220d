/* A node's checks: `drover node check`, and their part of `drover node show`. */
#pragma once
#include "base/command.h"
#include "base/json.h"
#include "proto/health.pb-c.h"

extern const struct command node_check_command;

/* Both accept NULL. */
json_t *node_checks_json(const Pb__Health *health);
void node_checks_print(const Pb__Health *health);
