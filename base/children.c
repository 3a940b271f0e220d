#include "base/children.h"

#include "base/clock.h"
#include "base/xalloc.h"

#include <event2/event.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define POLL_MS 100

struct child {
    struct event *event;
    pid_t pid;
    int pidfd;
    void (*ended)(int wait_status, void *arg);
    void *arg;
};

static void on_event(UNUSED int fd, UNUSED short what, void *arg)
{
    struct child *child = arg;
    int status = 0;

    if (waitpid(child->pid, &status, WNOHANG) == 0)
        return;
    event_free(child->event);
    close_fd(&child->pidfd);
    if (child->ended)
        child->ended(status, child->arg);
    free(child);
}

void children_watch(struct event_base *base, pid_t pid, void (*ended)(int wait_status, void *arg),
                    void *arg)
{
    struct child *child = xmalloc(sizeof(*child));
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

    *child = (struct child){ .pid = pid, .pidfd = pidfd, .ended = ended, .arg = arg };
    /* With no descriptor left, ask now and then. */
    child->event = event_new(base, pidfd, EV_PERSIST | (pidfd >= 0 ? EV_READ : 0), on_event, child);
    event_add(child->event, pidfd >= 0 ? NULL : TIMEVAL_MS(POLL_MS));
}
