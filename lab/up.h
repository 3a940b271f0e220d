#pragma once
#include "lab/lab.h"

#include <stdio.h>

/*
 * Starts a lab in `dir`, and returns when its nodes are ready, with the caller on its head. The lab
 * ends with the caller, unless it is told to stay. On failure it has ended, unless `keep` is set.
 */
int up_start(struct lab *lab, const char *dir, bool keep, FILE *out, struct error *err);
