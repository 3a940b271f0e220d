/* Service units: what jobs are charged, kept across restarts. */
#pragma once
#include "head/jobs/job.h"

struct sched_run;

/* Charges a run that stopped at `end` and stores the totals. Returns the charge in service units.
 */
double usage_charge(struct jobs *jobs, struct sched_run *run, int64_t end);
int usage_restore(struct jobs *jobs, struct error *err);
