/* Whether each of the profile's `mounts` is still there, and its server answers. */
#include "agent/boot/mounts.h"

#include "agent/health/checks.h"
#include "base/xalloc.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#define NOT_MOUNTED (-1)
#define NO_ANSWER (-2)
#define STACK_SIZE 65536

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

struct question {
    const char *root, *path;
    int answer;
};

static int probe_in_root(void *arg)
{
    struct question *question = arg;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && close_range(0, ~0U, 0) == 0 &&
        chroot(question->root) == 0 && chdir("/") == 0)
        question->answer = probe(question->path);
    return 0;
}

/*
 * In a process, as a thread that no signal can wake would keep the agent from ever ending. It
 * borrows the agent's memory: after a fork, the agent would fault on each page that it wrote to.
 */
static int check_mount(const struct health_context *context, const char *path, struct error *err)
{
    struct question question = { context->root, path, NO_ANSWER };
    AUTO_FREE char *stack = xmalloc(STACK_SIZE);

    health_if_late(context, "the mount %s does not answer", path);

    pid_t pid = clone(probe_in_root, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, &question);

    if (pid < 0)
        return error_set(err, errno, "cannot check the mounts: %m");
    waitpid(pid, NULL, __WALL);
    if (question.answer == NO_ANSWER)
        return error_set(err, EIO, "cannot look at the mount %s", path);
    if (question.answer == NOT_MOUNTED)
        return error_set(err, ENOENT, "%s is not mounted", path);
    if (question.answer)
        return error_set(err, question.answer, "the mount %s fails: %s", path,
                         strerror(question.answer));
    return 0;
}

static int check_mounts(const struct health_context *context, struct error *err)
{
    for (size_t i = 0; i < context->setup->n_mounts; i++) {
        const Pb__MountSetup *mount = context->setup->mounts[i];

        if (!is_optional(mount) && check_mount(context, mount->path, err) < 0)
            return error_result(err);
    }
    return 0;
}

const struct health_check health_mounts_check = {
    .name = "mounts",
    .every_s = 60,
    .timeout_s = 30,
    .run = check_mounts,
};
