#include "head/jobs/dependency.h"
#include "head/jobs/queue.h"

struct namesakes {
    struct job_list jobs; /* by id */
    size_t running;
};

static struct strbuf make_key(struct job *job)
{
    return user_key(job->uid, job_record(job)->info->spec->name);
}

void namesakes_join(struct job *job)
{
    AUTO_STRBUF struct strbuf key = make_key(job);
    struct namesakes *group = map_get_bytes(&job->jobs->namesakes, key.data, key.length);

    if (!group) {
        group = xcalloc(1, sizeof(*group));
        TAILQ_INIT(&group->jobs);
        map_put_bytes(&job->jobs->namesakes, key.data, key.length, group);
    }

    struct job *earlier = TAILQ_LAST(&group->jobs, job_list);
    while (earlier && earlier->id > job->id)
        earlier = TAILQ_PREV(earlier, job_list, by_name);
    if (earlier)
        TAILQ_INSERT_AFTER(&group->jobs, earlier, job, by_name);
    else
        TAILQ_INSERT_HEAD(&group->jobs, job, by_name);
    group->running += job->run != NULL;
    job->namesakes = group;
}

static void offer_turn(struct namesakes *group)
{
    if (group->running == 0 && TAILQ_FIRST(&group->jobs)->condition)
        job_touch(TAILQ_FIRST(&group->jobs));
}

void namesakes_leave(struct job *job)
{
    struct namesakes *group = take_ptr(&job->namesakes);

    TAILQ_REMOVE(&group->jobs, job, by_name);
    group->running -= job->run != NULL;
    if (TAILQ_EMPTY(&group->jobs)) {
        AUTO_STRBUF struct strbuf key = make_key(job);

        free(map_remove_bytes(&job->jobs->namesakes, key.data, key.length));
    } else {
        offer_turn(group);
    }
}

void namesakes_note_run(struct job *job, bool running)
{
    job->namesakes->running += running ? 1 : -1;
    offer_turn(job->namesakes);
}

bool namesakes_allow(const struct job *job)
{
    const struct job *first = TAILQ_FIRST(&job->namesakes->jobs);

    return job->namesakes->running == 0 &&
           (first == job || (job->array && first->array == job->array));
}
