/* Tells a run's nodes what they do not know yet, once it is on disk. */
#pragma once
#include "head/jobs/run.h"

struct strbuf;

/* If a new run has an idle node and no job waits, has that node prepare during the commit. */
void launch_announce(const struct run *run);
/* Saves the job, and after the commit brings its nodes up to date. */
void launch_save(struct run *run);
/* The same for a run that has just been read from the database. */
void launch_resume(struct run *run);
/* Brings one node up to date, now if that is possible. */
void launch_catch_up(struct seat *seat);

/* The link to a node that has been sent the job and has not finished it, or NULL. */
struct conn *seat_link(const struct seat *seat);

Pb__Attempt run_attempt(const struct run *run);
void run_env(const struct run *run, struct strbuf *env);

/* Fills in `attempt` and sends it. Returns false if the node cannot be reached. */
bool seat_signal(const struct seat *seat, const Pb__JobSignal *signal);
