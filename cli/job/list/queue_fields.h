/* What squeue and scontrol can show of a struct job_row. */
#pragma once
#include "cli/job/common/field.h"

extern const struct field queue_job_fields[], queue_step_fields[];
