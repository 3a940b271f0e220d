/* The environment that a job or a step is given. */
#pragma once

struct error;
struct options;
struct strlist;

/* Fills `env` from the `caller`'s, which ends with NULL, as --export and --export-file say. */
int export_environment(const struct options *options, char *const *caller, struct strlist *env,
                       struct error *err);

/* Adds the variables through which a job's options reach the srun calls in it. */
void export_step_defaults(const struct options *options, struct strlist *env);
