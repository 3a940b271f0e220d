/* srun's --task-prolog and --task-epilog. The caller is already the user, in the task's folder. */
#pragma once
#include "base/util.h"

#define TASK_EPILOG_LIMIT_S 5

struct error;
struct strlist;

/* The lines are "export NAME=VALUE", "unset NAME" and "print TEXT". It cuts them up. */
void task_script_obey(char *lines, struct strlist *env, int print_fd);

/* Runs it, and obeys the lines that it prints. */
int task_script_prolog(const char *program, struct strlist *env, struct error *err);

/* Runs it. If it takes too long the caller's process group is killed, the caller too. */
int task_script_epilog(const char *program, const struct strlist *env, struct error *err);
