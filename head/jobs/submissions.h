/* What came with a job: its token, script, arguments and environment. They live on disk only. */
#pragma once
#include "base/strbuf.h"
#include "head/jobs/job.h"

#define TOKEN_SIZE 16

/* The job that this user's token has already made, or 0. */
int submission_find(struct jobs *jobs, uint32_t uid, const Pb__Submit *submit, uint64_t *id,
                    struct error *err);
void submission_store(struct jobs *jobs, uint64_t id, uint32_t uid, const Pb__Submit *submit);

struct submission {
    struct strbuf script, argv, env;
};

#define AUTO_SUBMISSION AUTO(submission_release)

/* Reads what is committed. Fails with -ENOENT if the job has no script, or has none any more. */
int submission_load(struct jobs *jobs, const Pb__JobInfo *info, struct submission *submission,
                    struct error *err);
void submission_release(struct submission *submission);

/* The job, or all of the array, has ended; or has been requeued after all. */
void submission_expire(struct jobs *jobs, uint64_t id);
void submission_keep(struct jobs *jobs, uint64_t id);

/* Deletes some of those that have expired. */
void submissions_sweep(struct jobs *jobs);
