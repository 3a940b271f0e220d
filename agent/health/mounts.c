/* Whether each of the profile's `mounts` is still there, and its server answers. */
#include "agent/boot/mounts.h"

#include "agent/health/checks.h"
#include "base/fs.h"
#include "base/spawn.h"
#include "base/strlist.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define NOT_MOUNTED (-1)

static bool is_optional(const Pb__MountSetup *mount)
{
    struct mount_options options = { 0 };

    mounts_parse_options(mount->options, &options);
    strbuf_free(&options.data);
    return options.optional;
}

/* An errno, NOT_MOUNTED or 0. Unlike stat, statfs is never answered from a cache. */
static int probe(const char *path)
{
    struct statx point;
    struct statfs space;

    /* A server that refuses root has answered. */
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &point) < 0 || statfs(path, &space) < 0)
        return errno == EACCES || errno == EPERM ? 0 : errno;
    return point.stx_attributes_mask & ~point.stx_attributes & STATX_ATTR_MOUNT_ROOT ? NOT_MOUNTED
                                                                                     : 0;
}

/* In a process, as a thread that no signal can wake would keep the agent from ever ending. */
static _Noreturn void probe_all(const char *root, const char *const *paths, int fd)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || dup2(fd, 0) < 0 || close_range(1, ~0U, 0) < 0 ||
        chroot(root) < 0 || chdir("/") < 0)
        _exit(1);
    for (; *paths; paths++) {
        int answer = probe(*paths);

        fs_write_all(0, &answer, sizeof(answer));
        if (answer)
            break;
    }
    _exit(0);
}

static int read_answers(const struct health_context *context, const char *const *paths, int fd,
                        struct error *err)
{
    for (; *paths; paths++) {
        int answer;

        health_if_late(context, "the mount %s does not answer", *paths);
        if (fs_read_full(fd, &answer, sizeof(answer)) != sizeof(answer))
            return error_set(err, EIO, "cannot look at the mount %s", *paths);
        if (answer == NOT_MOUNTED)
            return error_set(err, ENOENT, "%s is not mounted", *paths);
        if (answer)
            return error_set(err, answer, "the mount %s fails: %s", *paths, strerror(answer));
    }
    return 0;
}

static int check_mounts(const struct health_context *context, struct error *err)
{
    AUTO_STRLIST struct strlist required = { 0 };
    int ends[2];

    for (size_t i = 0; i < context->setup->n_mounts; i++) {
        if (!is_optional(context->setup->mounts[i]))
            strlist_add(&required, context->setup->mounts[i]->path);
    }
    if (!required.count)
        return 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot check the mounts: %m");

    const char *const *paths = (const char *const *)required.items;
    AUTO_CLOSE int answers = ends[0];
    pid_t pid = fork();

    if (pid == 0)
        probe_all(context->root, paths, ends[1]);
    if (pid < 0)
        error_record(err, errno, "cannot check the mounts: %m");
    close(ends[1]);
    if (pid < 0)
        return error_result(err);

    int result = read_answers(context, paths, answers, err);

    spawn_wait(pid);
    return result;
}

const struct health_check health_mounts_check = {
    .name = "mounts",
    .every_s = 60,
    .timeout_s = 30,
    .run = check_mounts,
};
