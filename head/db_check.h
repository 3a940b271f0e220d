/* Looks for damage in the database file. A large one takes too long for the head to wait for it. */
#pragma once
#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

struct sql;

struct db_check {
    struct sql *reader; /* NULL unless a thread was started */
    pthread_t thread;
    atomic_bool stopping, damaged;
    struct error damage; /* once `damaged` is set */
};

/* Checks a small database now, through `writer`; for a large one it starts a thread. */
int db_check_start(struct db_check *check, const char *path, struct sql *writer, struct error *err);
void db_check_stop(struct db_check *check);
