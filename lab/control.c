#include "lab/control.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fs.h"
#include "base/strbuf.h"
#include "base/units.h"
#include "base/xalloc.h"
#include "lab/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#define REQUEST_TIMEOUT_MS 5000
#define GENTLE_STOP_MS 20000
#define FORCED_STOP_MS 60000

static int attach(int fd, bool listens)
{
    const struct sockaddr_un address = { AF_UNIX, "control" };

    if (!listens)
        return connect(fd, (const struct sockaddr *)&address, sizeof(address));
    unlink(address.sun_path);
    return bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ? -1
                                                                            : listen(fd, SOMAXCONN);
}

/* Steps into the folder for a moment, since an address has room for only 107 bytes. */
static int open_socket(const char *dir, bool listens)
{
    AUTO_FREE char *run = xasprintf("%s/run", dir);
    AUTO_CLOSE int back = open(".", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (back < 0 || fd < 0 || chdir(run) < 0)
        return -errno;

    int failure = attach(fd, listens) < 0 ? errno : 0;

    if (fchdir(back) < 0)
        return -errno;
    return failure ? -failure : take_fd(&fd);
}

int control_listen(const char *dir, struct error *err)
{
    int fd = open_socket(dir, true);

    return fd < 0 ? error_set(err, -fd, "cannot listen in %s/run: %s", dir, strerror(-fd)) : fd;
}

static struct ucred peer_of(int fd)
{
    struct ucred peer = { .uid = (uid_t)-1 };
    socklen_t size = sizeof(peer);

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

void control_serve(int listener,
                   int (*handle)(const struct strlist *words, void *arg, struct error *err),
                   void *arg)
{
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    AUTO_STRBUF struct strbuf request = { 0 };
    AUTO_STRLIST struct strlist words = { 0 };
    struct error reply = { 0 };

    if (fd < 0 || peer_of(fd).uid != 0)
        return;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, TIMEVAL_MS(REQUEST_TIMEOUT_MS), sizeof(struct timeval));
    if (fs_read_fd(fd, MIB, &request) < 0 || request.length == 0)
        return;
    strlist_unpack(&words, request.data, request.length);
    if (handle(&words, arg, &reply) == 0)
        reply.code = 0;
    send(fd, &reply, sizeof(reply), MSG_NOSIGNAL);
}

static int connect_to(const char *dir, struct error *err)
{
    int fd = open_socket(dir, false);

    if (fd == -ENOENT || fd == -ECONNREFUSED) {
        error_record(err, ESRCH, "no lab is running in %s", dir);
        return error_hint(err, "start one with 'drover lab up', or name its folder with --dir");
    }
    return fd < 0 ? error_set(err, -fd, "cannot reach the lab in %s: %s", dir, strerror(-fd)) : fd;
}

int control_call(const char *dir, const char *const *words, struct error *err)
{
    AUTO_CLOSE int fd = connect_to(dir, err);
    AUTO_STRBUF struct strbuf request = { 0 };

    if (fd < 0)
        return fd;
    for (; *words; words++)
        strbuf_add(&request, *words, strlen(*words) + 1);
    if (send(fd, request.data, request.length, MSG_NOSIGNAL) < 0 || shutdown(fd, SHUT_WR) < 0 ||
        fs_read_full(fd, err, sizeof(*err)) != sizeof(*err))
        return error_set(err, ESRCH, "the lab in %s ended before it answered", dir);
    return -err->code;
}

pid_t control_find_supervisor(const char *dir, struct error *err)
{
    AUTO_CLOSE int fd = connect_to(dir, err);

    if (fd < 0)
        return fd;

    pid_t pid = peer_of(fd).pid;

    if (pid <= 0)
        return error_set(err, EPERM, "the lab in %s cannot be seen from this PID namespace", dir);
    return pid;
}

int control_shut_down(const char *dir, struct error *err)
{
    pid_t pid = control_find_supervisor(dir, err);

    if (pid < 0)
        return pid == -ESRCH ? 0 : pid;
    /* As the first process of its PID namespace, it ends only after all the others. */
    kill(pid, SIGTERM);
    if (!child_await(pid, GENTLE_STOP_MS))
        kill(pid, SIGKILL);
    if (!child_await(pid, FORCED_STOP_MS))
        return error_set(err, ETIMEDOUT, "a process of the lab in %s cannot be killed", dir);
    return 0;
}
