/*
 * The lab's folder:
 *   cluster.yaml  what was applied       home/    the users' homes
 *   state/        droverd's              shares/  stand-ins for outside file systems
 *   logs/         logs and consoles      run/     what only a running lab needs
 */
#pragma once
#include "lab/lab.h"

/* Makes the folder and sets lab->dir. Returns a descriptor that locks it against a second lab. */
int folder_open(struct lab *lab, const char *dir, struct error *err);

/* Makes the homes and shares, and the lab's own passwd, group and hosts in run/. */
int folder_fill(const struct lab *lab, struct error *err);

/* Removes what the lab made, except for what users wrote in the homes and shares. */
void folder_clear(const struct lab *lab);

/* Opens logs/NAME for appending, or gives a negative errno. */
int folder_open_log(const struct lab *lab, const char *name, struct error *err);

/* Puts the last lines of logs/NAME after the cause, and names the file in the hint. */
int folder_blame_log(const struct lab *lab, const char *name, struct error *err);
