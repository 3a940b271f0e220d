/* Threads for work that would block an event loop. */
#pragma once
#include <stddef.h>

struct event_base;
struct workers;

/* Threads start as they are needed, with all signals blocked. */
struct workers *workers_new(struct event_base *base, size_t max_threads);

/* Runs `work` on a thread, and then `done`, which may be NULL, on the loop. */
void workers_submit(struct workers *workers, void (*work)(void *arg), void (*done)(void *arg),
                    void *arg);

/* Waits for all the work, but runs no more `done`. */
void workers_free(struct workers *workers);
