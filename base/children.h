/* Reaps a child process from an event loop, leaving other children to those who wait for them. */
#pragma once
#include <sys/types.h>

struct event_base;

/* Calls `ended`, which may be NULL, with the wait status. It never runs from inside this call. */
void children_watch(struct event_base *base, pid_t pid, void (*ended)(int wait_status, void *arg),
                    void *arg);
