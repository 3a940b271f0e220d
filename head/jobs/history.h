/* Attempts that have ended. Readers see only what is committed, so they look in memory first. */
#pragma once
#include "head/jobs/job.h"

/* Stores the job's record as it is now. It is not `latest` if the job will run again. */
void history_add(struct job *job, bool latest);
/* A job that had ended is requeued. */
void history_supersede(struct jobs *jobs, uint64_t id);

/* The job's last attempt, which the caller frees; or NULL. */
Pb__JobRecord *history_find(struct jobs *jobs, uint64_t id);

/* These two leave out tasks that were cancelled together before they started. */
uint64_t history_find_task(struct jobs *jobs, uint64_t array, uint32_t task); /* its job, or 0 */

struct ended_task {
    uint64_t job;
    uint32_t task;
    Pb__JobState state;
};

/* The caller frees them. */
struct ended_task *history_tasks(struct jobs *jobs, uint64_t array, size_t *count);
