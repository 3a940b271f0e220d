/* Keeps another program running from an event loop, and reads its log. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

struct error;
struct event_base;

struct supervised_program {
    const char *trouble; /* what it means if it is not running; the cause is put after it */
    /* Starts it with its log going to `log_fd`. Gives the process id, or a negative errno. */
    pid_t (*launch)(int log_fd, void *arg, struct error *err);
    /* Takes a line of its log. Gives the part that is the reason, should it end now; or NULL. */
    const char *(*logged)(const char *line, void *arg);
    void *arg;
};

struct supervised *supervised_new(struct event_base *base,
                                  const struct supervised_program *program);

/* Ends it if it runs. If `wanted`, it is started anew, and again whenever it ends. */
void supervised_replace(struct supervised *supervised, bool wanted);

/* Says that it is at work, which ends an earlier problem. */
void supervised_set_ready(struct supervised *supervised);
bool supervised_is_ready(const struct supervised *supervised);

/* Has it read its files again: by SIGHUP if it is ready, and otherwise by replacing it. */
void supervised_reload(struct supervised *supervised);

/* Why it is not running, although it should be; or NULL. */
const char *supervised_problem(const struct supervised *supervised);

/* For when the loop has ended for good. */
void supervised_kill(struct supervised *supervised);
