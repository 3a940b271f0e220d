/*
 * Preloaded into a daemon, this strikes at its Nth write, sync, rename, fork or send.
 *
 *     FAULT_AT=N
 *     FAULT_LOG=FILE    gets a line when it strikes
 *     FAULT=kill        SIGKILL in place of the call
 *     FAULT=fail        the call fails
 *     FAULT=power       SIGKILL, and all that was not synced is taken back. Writes to files are not
 *                       counted: a loss just before one leaves what a loss at the next call does.
 *     FAULT=lying-disk  the same, with syncs that do nothing; to show that a test notices
 */
#include "tests/faults/unsynced.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const char *only_call; /* FAULT_CALL: if set, no other kind is counted */
static pid_t victim;
static long calls_left;
static bool fails, loses_power, lies;
static int log_fd = -1;

__attribute__((constructor)) static void arm(void)
{
    const char *fault = getenv("FAULT"), *at = getenv("FAULT_AT"), *log = getenv("FAULT_LOG");

    if (!fault || !at || !log)
        return;
    victim = getpid();
    only_call = getenv("FAULT_CALL");
    calls_left = strtol(at, NULL, 10);
    fails = strcmp(fault, "fail") == 0;
    lies = strcmp(fault, "lying-disk") == 0;
    loses_power = lies || strcmp(fault, "power") == 0;
    log_fd = open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
}

/* Counts a call. Returns whether it must fail, with errno set to `code`. */
static bool strikes(const char *call, int code)
{
    if (getpid() != victim || (only_call && strcmp(call, only_call) != 0))
        return false;
    pthread_mutex_lock(&lock);

    bool now = --calls_left == 0;

    if (now)
        dprintf(log_fd, "%s\n", call);
    if (now && loses_power)
        unsynced_undo();
    if (now && !fails)
        raise(SIGKILL);
    pthread_mutex_unlock(&lock);
    if (now)
        errno = code;
    return now;
}

static mode_t type_of(int fd)
{
    struct stat st;

    return fstat(fd, &st) == 0 ? st.st_mode & S_IFMT : 0;
}

/* While it is held no power is lost, so a change and the note of it go together. */
static bool hold(void)
{
    return loses_power && getpid() == victim && pthread_mutex_lock(&lock) == 0;
}

static ssize_t let_go(bool held, ssize_t result)
{
    if (held)
        pthread_mutex_unlock(&lock);
    return result;
}

static ssize_t write_to_file(int fd, const void *bytes, size_t size, off_t offset)
{
    if (!loses_power && strikes("write", ENOSPC))
        return -1;

    bool held = hold();

    if (held)
        unsynced_write(fd, offset, size);
    return let_go(held, offset < 0 ? REAL(write)(fd, bytes, size)
                                   : REAL(pwrite)(fd, bytes, size, offset));
}

ssize_t write(int fd, const void *buf, size_t n)
{
    if (type_of(fd) == S_IFREG)
        return write_to_file(fd, buf, n, -1);
    return type_of(fd) == S_IFSOCK && strikes("send", ECONNRESET) ? -1 : REAL(write)(fd, buf, n);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return write_to_file(fd, buf, n, offset);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return write_to_file(fd, buf, n, offset);
}

ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    return strikes("send", ECONNRESET) ? -1 : REAL(writev)(fd, iovec, count);
}

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    return strikes("send", ECONNRESET) ? -1 : REAL(send)(fd, buf, n, flags);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    return strikes("send", ECONNRESET) ? -1 : REAL(sendmsg)(fd, message, flags);
}

static int sync_with(int (*real)(int fd), int fd, bool everything)
{
    if (strikes("sync", EIO))
        return -1;

    bool held = hold();

    /* The machine itself keeps its power, so the real thing would only be slow. */
    if (held && !lies)
        unsynced_forget(everything ? -1 : fd);
    return (int)let_go(held, getpid() == victim ? 0 : real(fd));
}

int fsync(int fd)
{
    return sync_with(REAL(fsync), fd, false);
}

int fdatasync(int fildes)
{
    return sync_with(REAL(fdatasync), fildes, false);
}

int syncfs(int fd)
{
    return sync_with(REAL(syncfs), fd, true);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    if (strikes("rename", EIO))
        return -1;

    bool held = hold();

    if (held)
        unsynced_rename(oldfd, old, newfd, new);
    return (int)let_go(held, REAL(renameat)(oldfd, old, newfd, new));
}

int rename(const char *old, const char *new)
{
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

pid_t fork(void)
{
    return strikes("fork", EAGAIN) ? -1 : REAL(fork)();
}
