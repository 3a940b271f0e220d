/* The jobs that wait or run, one at a time: a queue may have millions. */
#pragma once
#include "cli/job/list/job_rows.h"

/* Calls `take` for each selected job, in no order. The row is valid during the call. */
int queue_stream(const struct selection *selection, Pb__JobList request,
                 void (*take)(const struct job_row *row, void *arg), void *arg, struct error *err);
