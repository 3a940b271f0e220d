/*
 * Shepherds with no job, kept for a moment in case one comes: starting one costs more than an
 * empty job does. Each has a folder in the spool, for its socket.
 */
#pragma once
#include "base/util.h"
#include "proto/spool.pb-c.h"

#include <sys/queue.h>

struct conn;
struct event_base;

struct spares {
    LIST_HEAD(, spare) list; /* the latest first */
    uint64_t n_named;
};

/* Takes over the connection and the folder, unless it returns false. */
bool spares_add(struct spares *spares, struct event_base *base, struct conn *shepherd,
                const char *folder);

/* Starts one, unless there is one. If that fails, the launch meets the fault and reports it. */
void spares_provide(struct spares *spares, struct event_base *base);

/* Makes `folder` and has a spare run the job. Returns its connection, or NULL if there is none. */
struct conn *spares_launch(struct spares *spares, const char *folder,
                           const Pb__ShepherdSetup *setup);
