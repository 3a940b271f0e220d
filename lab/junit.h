/* The report of `lab run --junit`, which CI systems show. Every call accepts a NULL report. */
#pragma once
#include "base/util.h"

struct error;
struct junit;

/* Opens the file at once, as the lab will cover parts of the file system. Gives NULL on failure. */
struct junit *junit_open(const char *path, struct error *err);

/* From now until the next case is added, what goes to stdout and stderr is also kept for it. */
void junit_capture(struct junit *report);

/* Adds a case, which took the time since the one before. `failure` is NULL if it passed. */
void junit_add(struct junit *report, const char *name, const char *failure);

/* Writes the file, and frees the report. */
int junit_close(struct junit *report, struct error *err);
