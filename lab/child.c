#include "lab/child.h"

#include "base/fs.h"
#include "base/log.h"
#include "base/spawn.h"
#include "lab/lab.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>

/* Whoever waits for the end of our caller's output must not wait for the lab. */
static void keep_only(const struct child *child, int report)
{
    int highest = MAX(report, MAX(child->keep[0], child->keep[1]));

    dup2(child->log_fd, STDOUT_FILENO);
    dup2(child->log_fd, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    for (int fd = STDERR_FILENO + 1; fd < highest; fd++) {
        if (fd != report && fd != child->keep[0] && fd != child->keep[1])
            close(fd);
    }
    close_range(highest + 1, ~0U, 0);
}

static int live(const struct child *child, int report)
{
    struct error err = { 0 };

    setsid();
    keep_only(child, report);

    int result = child->prepare ? child->prepare(child->arg, &err) : 0;

    if (result == 0)
        err.code = 0;
    fs_write_all(report, &err, sizeof(err));
    close(report);
    if (result == 0 && (result = child->run(child->arg, &err)) < 0)
        log_failure(&err);
    return result < 0 ? EXIT_FAILURE : result;
}

pid_t child_start(const struct child *child, struct error *err)
{
    int report[2];

    if (pipe2(report, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot make a pipe: %m");
    fflush(NULL);

    /* Like fork(), but the child itself is the first process of a new PID namespace. */
    pid_t pid = (pid_t)syscall(SYS_clone, child->namespaces | SIGCHLD, NULL, NULL, NULL, NULL);

    if (pid == 0)
        _exit(live(child, report[1]));
    if (pid < 0)
        pid = error_set(err, errno, "cannot start a process in new namespaces: %m");
    close(report[1]);
    if (pid > 0 && fs_read_full(report[0], err, sizeof(*err)) != sizeof(*err))
        error_record(err, EIO, "a process of the lab died as it started");
    close(report[0]);
    if (pid > 0 && err->code) {
        spawn_wait(pid);
        return error_result(err);
    }
    return pid;
}

bool child_await(pid_t pid, int timeout_ms)
{
    AUTO_CLOSE int fd = pidfd_open(pid, 0);

    return fd < 0 || poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, timeout_ms) > 0;
}

void child_environment(struct strlist *env)
{
    strlist_add(env, "PATH=" LAB_BIN_DIR ":" SPAWN_PATH);
    if (getenv("DROVER_DEBUG"))
        strlist_setenv(env, "DROVER_DEBUG", "%s", getenv("DROVER_DEBUG"));
}
