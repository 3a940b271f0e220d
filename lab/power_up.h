/* The last part of `up`: from a configured head to nodes that are ready. It runs on the head. */
#pragma once
#include "lab/lab.h"

#include <stdio.h>

/* Reports the times on `out`. On failure it has said where each node is stuck. */
int power_up(const struct lab *lab, FILE *out, struct error *err);
