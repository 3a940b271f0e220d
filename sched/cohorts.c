#include "sched/cohorts.h"

#include "base/xalloc.h"

static bool spans_cohorts(const struct sched *sched)
{
    for (size_t i = 1; i < sched->n_placed; i++) {
        if (sched->nodes[sched->placement[i].node].cohort !=
            sched->nodes[sched->placement[0].node].cohort)
            return true;
    }
    return false;
}

static size_t list_cohorts(struct sched *sched, const struct shape *shape, uint64_t **cohorts)
{
    const struct partition_config *partition = shape->queue->partition->config;
    size_t count = 0;

    for (size_t i = 0; i < partition->n_nodes; i++) {
        const struct node *node = &sched->nodes[partition->nodes[i]];
        size_t at = 0;

        while (at < count && (*cohorts)[at] != node->cohort)
            at++;
        if (at == count && node->usable)
            *ARRAY_PUSH(*cohorts, count) = node->cohort;
    }
    sched->work += partition->n_nodes;
    return count;
}

static bool find_in_one(struct sched *sched, struct search *search, const uint64_t *cohorts,
                        size_t count, cohorts_search_fn *find)
{
    bool found = false;

    for (size_t i = 0; i < count && !found; i++) {
        search->cohort = &cohorts[i];
        found = find(sched, search);
    }
    search->cohort = NULL;
    return found;
}

bool cohorts_search(struct sched *sched, struct search *search, cohorts_search_fn *find)
{
    if (!find(sched, search))
        return false;
    if (search->room == ROOM_AVAILABLE || search->room == ROOM_INSTALLED || !spans_cohorts(sched))
        return true;

    AUTO_FREE uint64_t *cohorts = NULL;
    size_t count = list_cohorts(sched, search->shape, &cohorts);
    struct search when_empty = {
        .shape = search->shape, .room = ROOM_AVAILABLE, .start = search->start, .end = search->end
    };

    if (find_in_one(sched, search, cohorts, count, find))
        return true;
    /* A job that no cohort could hold would starve, so it alone may mix them. */
    return !find_in_one(sched, &when_empty, cohorts, count, find) && find(sched, search);
}

void sched_node_set_cohort(struct sched *sched, uint32_t index, uint64_t cohort)
{
    if (sched->nodes[index].cohort == cohort)
        return;
    sched->nodes[index].cohort = cohort;
    note_event(sched, true);
}
