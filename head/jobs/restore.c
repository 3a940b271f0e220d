#include "head/jobs/restore.h"

#include "head/jobs/array.h"
#include "head/jobs/dependency.h"
#include "head/jobs/life.h"
#include "head/jobs/queue.h"
#include "head/jobs/reservations.h"
#include "head/jobs/step.h"
#include "head/jobs/usage.h"

static int mark_finished(sqlite3_stmt *row, void *arg, struct error *err)
{
    struct run *run = arg;
    size_t index = sqlite3_column_int64(row, 0);

    if (index >= run->n_seats || run->unfinished == 1)
        return error_set(err, EBADMSG,
                         "the database is damaged: job %" PRIu64 " has left too many nodes",
                         run->job->id);
    run->seats[index].finished = true;
    run->unfinished--;
    return 0;
}

static int restore_run(struct job *job, struct error *err)
{
    run_restore(job);
    if (db_query(job->jobs->db, mark_finished, job->run, err,
                 "SELECT share FROM finished_shares WHERE job = ?", DB_INT(job->id)) < 0)
        return error_result(err);
    return steps_restore(job->run, err);
}

static int restore_job(sqlite3_stmt *row, void *arg, struct error *err)
{
    struct jobs *jobs = arg;
    AUTO_MESSAGE Pb__JobRecord *record = NULL;

    if (record_from_row(row, 0, &record, err) < 0)
        return error_result(err);

    const uint64_t array_id = record->info->array_job;
    struct job_array *array = array_id ? array_open(jobs, array_id) : NULL;
    if (array_id && !array)
        return error_set(err, EBADMSG, "the database is damaged: array %" PRIu64 " is missing",
                         array_id);

    struct job *job = job_enter(jobs, take_ptr(&record), array);
    job->packed_size = sqlite3_column_bytes(row, 0);
    job->packed = xmemdup(sqlite3_column_blob(row, 0), job->packed_size);
    if (job_record(job)->run && restore_run(job, err) < 0)
        return error_result(err);
    jobs_drop_records(jobs);
    return 0;
}

int jobs_restore(struct jobs *jobs, struct error *err)
{
    if (db_query(jobs->db, id_from_row, &jobs->next_id, err, "SELECT next_id FROM job_counter") <
            0 ||
        usage_restore(jobs, err) < 0 || reservations_restore(jobs, err) < 0 ||
        db_query(jobs->db, restore_job, jobs, err, "SELECT record FROM live_jobs ORDER BY id") < 0)
        return error_result(err);

    /* A dependency may name any other job, so all have to be there first. */
    for (struct job *job = job_after(jobs, 0); job; job = job_after(jobs, job->id)) {
        if (!job->condition)
            dependency_link(job);
        job_review(job);
        jobs_drop_records(jobs);
    }
    jobs->restored = true;
    return 0;
}
