/*
 * Nodes set aside for a time. Other jobs start on them only if they will end before it begins; jobs
 * that name it run only on its nodes, and only while it lasts. The caller stores them, and
 * changes the time limits of runs when it moves their reservation's end.
 */
#pragma once
#include "sched/sched.h"

struct sched_reservation {
    const char *name;
    int64_t start, end; /* `end` may be SCHED_NEVER */
    /* A hostlist, or "ALL". If NULL: `node_count` nodes that are free then, or else all. */
    const char *nodes;
    const char *partition; /* may be NULL; limits "ALL" and the choice of nodes */
    uint32_t node_count;
    const char *users, *accounts; /* separated by commas; either may be NULL */
    bool maintenance;             /* it may overlap running jobs and other reservations */
    bool ignore_jobs;             /* it may overlap running jobs */
};

/*
 * Adds one, or replaces that of the same name. Fails with -EINVAL, or with -EBUSY if its nodes are
 * taken at that time, and then changes nothing.
 */
int sched_reserve(struct sched *sched, const struct sched_reservation *wanted, int64_t now,
                  struct error *err);

/* After a restart: takes what sched_reservation_find() gave, without any check. */
void sched_reservation_restore(struct sched *sched, const struct sched_reservation *stored);

/* Fails with -ENOENT. Jobs that name it wait, and say so. */
int sched_unreserve(struct sched *sched, const char *name, struct error *err);

/*
 * These give it with `nodes` and `node_count` filled in, or NULL, valid until the next change or
 * pass. A pass drops those that are over.
 */
const struct sched_reservation *sched_reservation_find(const struct sched *sched, const char *name);
const struct sched_reservation *sched_reservation_at(const struct sched *sched, size_t index);

/* Whether it lists the user or the account, which may be NULL. */
bool sched_reservation_admits(const struct sched_reservation *reservation, const char *user,
                              const char *account);
