/* What sacct can show of a struct job_row. */
#pragma once
#include "cli/job/common/field.h"

/* A field's flag: the job's value is made from its steps'. */
#define FIELD_NEEDS_STEPS 1

extern const struct field sacct_fields[];
