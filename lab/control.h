/* The socket of a lab's supervisor, DIR/run/control. A request is words; the reply is an error. */
#pragma once
#include "base/strlist.h"

#include <sys/types.h>

struct error;

#define CONTROL_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

int control_listen(const char *dir, struct error *err);

/* Accepts one client, and answers it with what `handle` gives. */
void control_serve(int listener,
                   int (*handle)(const struct strlist *words, void *arg, struct error *err),
                   void *arg);

/* These fail with -ESRCH if no lab is running in `dir`. */
int control_call(const char *dir, const char *const *words, struct error *err);
pid_t control_find_supervisor(const char *dir, struct error *err);

/* Returns once every process of the lab has ended. It is no failure if none is running. */
int control_shut_down(const char *dir, struct error *err);
