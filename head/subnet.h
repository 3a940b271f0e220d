/* The last scan of the InfiniBand subnet, which the scheduler packs jobs by. */
#pragma once
#include "head/head.h"

struct subnet;

/* Starts after the jobs' module. */
extern const struct head_module subnet_module;

/* Valid until the loop goes on. It is empty before the first scan. */
const struct subnet *head_subnet(const struct head *head);
