/* Puts the lanes in the order of their next jobs. */
#pragma once
#include "sched/state.h"

struct candidate {
    struct entry *entry;
    bool high_priority;
    double score;
    double strain;
    int64_t length; /* the time limit if shorter jobs go first, or else 0 */
};

/* A heap. A zeroed one is empty. */
struct ranking {
    struct candidate *items;
    size_t count, capacity;
};

#define AUTO_RANKING AUTO(ranking_free)

void ranking_add(struct sched *sched, struct ranking *ranking, struct entry *entry,
                 bool shorter_first);                /* accepts a NULL entry */
struct entry *ranking_take(struct ranking *ranking); /* the first, or NULL */
void ranking_free(struct ranking *ranking);

/* The lane's first job that the rules let start now, or NULL. */
struct entry *ranking_first_of(struct sched *sched, const struct lane *lane);

/* The same for a whole queue. */
struct entry *ranking_first_in_line(struct sched *sched, const struct queue *queue);
