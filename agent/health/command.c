/* One of a profile's `checks`: a command that runs as root in the node root. */
#include "agent/health/checks.h"
#include "base/clock.h"
#include "base/spawn.h"
#include "base/strlist.h"
#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#define MAX_LINE 200

/* The last line of its output that is not empty. */
struct last_line {
    char text[MAX_LINE + 1];
    size_t length; /* 0 between lines */
};

static ssize_t read_output(int fd, struct last_line *line)
{
    char bytes[4096];
    ssize_t size = read(fd, bytes, sizeof(bytes));

    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r') {
            line->length = 0;
        } else if (line->length < MAX_LINE) {
            line->text[line->length++] = bytes[i];
            line->text[line->length] = '\0';
        }
    }
    return size;
}

/* Returns whether it ended in time. What it leaves behind may keep the pipe open for ever. */
static bool follow(int pidfd, int output, int64_t deadline_ms, struct last_line *line)
{
    struct pollfd fds[] = { { pidfd, POLLIN, 0 }, { output, POLLIN, 0 } };

    for (int64_t left_ms; (left_ms = deadline_ms - clock_steady_ms()) > 0;) {
        if (poll(fds, ARRAY_SIZE(fds), (int)MIN(left_ms, INT32_MAX)) <= 0)
            continue;
        if (fds[1].revents && read_output(output, line) <= 0)
            fds[1].fd = -1;
        else if (fds[0].revents && !fds[1].revents)
            return true;
    }
    return false;
}

static int run_command(const struct health_context *context, struct error *err)
{
    const Pb__CheckSetup *check = context->check;
    int64_t deadline_ms = clock_steady_ms() + check->timeout_s * INT64_C(1000);
    AUTO_STRLIST struct strlist argv = { 0 }, env = { 0 };
    struct last_line line = { 0 };
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "check '%s' cannot start: %m", check->name);
    strlist_unpack(&argv, check->argv.data, check->argv.len);
    strlist_setenv(&env, "PATH", SPAWN_PATH);
    strlist_setenv(&env, "DROVER_NODE", "%s", context->node_name);

    AUTO_CLOSE int output = ends[0];
    pid_t pid = spawn_start(&(struct spawn){ .argv = (const char *const *)argv.items,
                                             .env = (const char *const *)env.items,
                                             .fds = (const int[]){ -1, ends[1], ends[1] },
                                             .n_fds = 3,
                                             .root = context->root,
                                             .new_session = true,
                                             .dies_with_parent = true },
                            err);

    close(ends[1]);
    if (pid < 0)
        return error_prefix(err, "check '%s' failed", check->name);

    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    bool in_time = pidfd >= 0 && follow(pidfd, output, deadline_ms, &line);

    kill(-pid, SIGKILL);

    int status = spawn_wait(pid);
    const char *said = text_trim(line.text);

    if (pidfd < 0)
        return HEALTH_UNDECIDED;
    if (!in_time)
        return error_set(err, ETIMEDOUT, "check '%s' did not finish within %s", check->name,
                         units_duration(check->timeout_s).text);
    if (status == 0)
        return 0;
    return error_set(err, EIO, "check '%s' failed with status %d%s%s", check->name,
                     spawn_exit_code(status), *said ? ": " : "", said);
}

const struct health_check health_command_check = {
    .every_s = 300,
    .timeout_s = 30,
    .run = run_command,
};
