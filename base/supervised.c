#include "base/supervised.h"

#include "base/children.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/spawn.h"
#include "base/text.h"
#include "base/xalloc.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>

#define FIRST_DELAY_MS 100
#define LAST_DELAY_MS 10000
#define STABLE_MS 10000 /* if it lived this long, it starts again with the first delay */

struct supervised {
    struct event_base *base;
    struct supervised_program program;
    pid_t pid; /* or 0 */
    bool wanted, ready;
    bool replaced; /* it has been told to end */
    int64_t start_ms, delay_ms;
    struct event *restart;
    struct event *readable; /* its log */
    struct evbuffer *log;
    char last_line[256];
    char problem[sizeof(struct error)];
};

/* Returns whether there may be more. */
static bool read_log(struct supervised *self)
{
    int size = evbuffer_read(self->log, event_get_fd(self->readable), -1);

    if (size == 0)
        event_del(self->readable);
    for (char *line; (line = evbuffer_readln(self->log, NULL, EVBUFFER_EOL_LF)); free(line)) {
        const char *reason = *line ? self->program.logged(line, self->program.arg) : NULL;

        if (reason)
            text_copy(self->last_line, sizeof(self->last_line), reason);
    }
    return size > 0;
}

static void log_readable(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    read_log(arg);
}

static void failed(struct supervised *self, const char *cause)
{
    if (clock_steady_ms() - self->start_ms > STABLE_MS)
        self->delay_ms = 0;
    self->delay_ms = MIN(MAX(2 * self->delay_ms, FIRST_DELAY_MS), LAST_DELAY_MS);
    evtimer_add(self->restart, TIMEVAL_MS(self->delay_ms));

    AUTO_FREE char *problem = xasprintf("%s: %s", self->program.trouble, cause);

    if (!streq(problem, self->problem))
        log_error("%s", problem);
    text_copy(self->problem, sizeof(self->problem), problem);
}

static void start(struct supervised *self);

static void ended(int wait_status, void *arg)
{
    struct supervised *self = arg;

    while (read_log(self))
        continue;

    int log_fd = event_get_fd(self->readable);
    AUTO_FREE char *status = xasprintf("it ended with status %d", spawn_exit_code(wait_status));

    event_free(take_ptr(&self->readable));
    close(log_fd);
    self->pid = 0;
    if (self->replaced)
        start(self);
    else
        failed(self, *self->last_line && !self->ready ? self->last_line : status);
    self->ready = false;
}

static int launch(struct supervised *self, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot make a pipe: %m");

    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t pid = self->program.launch(theirs, self->program.arg, err);

    if (pid < 0)
        return pid;
    self->pid = pid;
    evutil_make_socket_nonblocking(ours);
    self->readable =
        event_new(self->base, take_fd(&ours), EV_READ | EV_PERSIST, log_readable, self);
    event_add(self->readable, NULL);
    children_watch(self->base, pid, ended, self);
    return 0;
}

static void start(struct supervised *self)
{
    struct error err;

    evtimer_del(self->restart);
    self->replaced = self->ready = false;
    self->last_line[0] = '\0';
    self->start_ms = clock_steady_ms();
    if (!self->wanted)
        self->problem[0] = '\0';
    else if (launch(self, &err) < 0)
        failed(self, err.cause);
}

static void restart_due(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    start(arg);
}

struct supervised *supervised_new(struct event_base *base, const struct supervised_program *program)
{
    struct supervised *self = xmalloc(sizeof(*self));

    *self = (struct supervised){ .base = base, .program = *program, .log = evbuffer_new() };
    self->restart = evtimer_new(base, restart_due, self);
    return self;
}

void supervised_replace(struct supervised *supervised, bool wanted)
{
    supervised->wanted = wanted;
    supervised->replaced = true;
    if (supervised->pid)
        kill(supervised->pid, SIGKILL); /* these programs have nothing to save */
    else
        start(supervised);
}

void supervised_set_ready(struct supervised *supervised)
{
    supervised->ready = true;
    supervised->problem[0] = '\0';
}

bool supervised_is_ready(const struct supervised *supervised)
{
    return supervised->ready && !supervised->replaced;
}

void supervised_reload(struct supervised *supervised)
{
    if (supervised_is_ready(supervised))
        kill(supervised->pid, SIGHUP);
    else
        supervised_replace(supervised, supervised->wanted);
}

const char *supervised_problem(const struct supervised *supervised)
{
    return *supervised->problem ? supervised->problem : NULL;
}

void supervised_kill(struct supervised *supervised)
{
    if (supervised->pid) {
        kill(supervised->pid, SIGKILL);
        spawn_wait(supervised->pid);
    }
    supervised->pid = 0;
}
