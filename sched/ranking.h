/*
 * Puts waiting jobs in the order of priority. A party stands in for its lanes until it comes to the
 * top, so that most lanes are never looked at.
 */
#pragma once
#include "sched/state.h"

struct candidate {
    struct entry *entry;
    const struct party *party; /* if it stands in for one; `entry` is then only its first */
    bool high_priority;
    uint32_t length; /* the time limit if shorter jobs go first, or else 0 */
    double score, strain;
    uint64_t order;
};

/* The job with which a lane takes part, or NULL. */
typedef struct entry *lane_picker(struct sched *sched, const struct lane *lane);

/* A heap. Set the first three, and leave the rest zero. */
struct ranking {
    struct sched *sched;
    lane_picker *pick;
    bool shorter_first;
    struct candidate *items;
    size_t count, capacity;
};

#define AUTO_RANKING AUTO(ranking_free)

void ranking_add_queue(struct ranking *ranking, const struct queue *queue);
size_t ranking_add_lanes(struct ranking *ranking, const struct party *party); /* how many it has */
void ranking_add(struct ranking *ranking, struct entry *entry);               /* accepts NULL */
struct candidate ranking_take(struct ranking *ranking); /* the first; it must not be empty */
void ranking_free(struct ranking *ranking);

/* Takes the first job, opening parties on the way. NULL if there is none. */
struct entry *ranking_take_job(struct ranking *ranking);

/* Picks the first job that the rules let start now. */
lane_picker ranking_first_allowed;
