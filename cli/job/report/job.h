/* The subcommands of `drover job`. */
#pragma once
#include "base/command.h"
#include "cli/job/list/job_rows.h"

extern const struct command job_report_command;

/* The jobs that the operands name, past or present. An id that names none is a failure. */
int job_load_named(const struct invocation *call, Pb__JobList request, struct job_rows *rows,
                   struct error *err);

/* Why a job waits or failed: in a word, and in a sentence. */
field_render job_row_reason, job_row_cause;

extern const struct command job_list_command;
