/* Keeps a job to nodes that are alike in what the caller calls their cohort, where it can. */
#pragma once
#include "sched/place.h"

typedef bool cohorts_search_fn(struct sched *sched, struct search *search);

/* Runs `find`, and again for one cohort at a time if what it has placed spans several. */
bool cohorts_search(struct sched *sched, struct search *search, cohorts_search_fn *find);
