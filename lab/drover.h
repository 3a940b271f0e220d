/* The lab drives its head only through the real `drover` command. */
#pragma once
#include "base/spawn.h"

#include <jansson.h>

struct error;

/* Runs `drover WORDS`, with all that it prints going to stderr. */
int drover_run(const char *const *words, struct error *err);

/* The same in silence. The cause of a failure is what it said. */
int drover_run_quietly(const char *const *words, struct error *err);

/* Gives what it printed as JSON, which the caller releases. */
int drover_query(const char *const *words, json_t **out, struct error *err);

/* Starts it with no input or output. */
pid_t drover_start(const char *const *words, struct error *err);
