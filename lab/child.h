/* Children that go on running the lab's own code: the supervisor, and each machine. */
#pragma once
#include "base/strlist.h"

#include <sys/types.h>

struct error;

struct child {
    int namespaces; /* CLONE_NEW* */
    int log_fd;     /* becomes its stdout and stderr */
    int keep[2];    /* the other descriptors that it keeps; 0 for none */
    int (*prepare)(void *arg, struct error *err);
    int (*run)(void *arg, struct error *err); /* gives the exit status, or a failure to log */
    void *arg;
};

/* Returns the process id once `prepare`, which may be NULL, has succeeded in it. */
pid_t child_start(const struct child *child, struct error *err);

/* Waits for a process to end, without reaping it. Returns whether it did in time. */
bool child_await(pid_t pid, int timeout_ms);

/* The environment of the lab's daemons. */
void child_environment(struct strlist *env);
