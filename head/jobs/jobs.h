/* Jobs and steps, from submission to history. job.h is the place to start reading. */
#pragma once
#include "head/head.h"

extern const struct head_module jobs_module;
