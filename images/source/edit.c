#include "images/source/edit.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/root.h"
#include "base/spawn.h"
#include "base/xalloc.h"
#include "images/loop.h"
#include "images/source/edit_inside.h"
#include "images/source/pack.h"
#include "images/source/scratch.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/xattr.h>

/* An overlay's root takes these from the upper folder. */
static int copy_attributes(const char *from, const char *to)
{
    AUTO_FREE char *names = xmalloc(XATTR_LIST_MAX);
    AUTO_FREE char *value = xmalloc(XATTR_SIZE_MAX);
    ssize_t length = listxattr(from, names, XATTR_LIST_MAX);
    struct stat st;

    for (const char *name = names; name < names + MAX(length, 0); name += strlen(name) + 1) {
        ssize_t size = getxattr(from, name, value, XATTR_SIZE_MAX);

        if (size < 0 || setxattr(to, name, value, size, 0) < 0)
            return -1;
    }
    if (stat(from, &st) < 0 || chown(to, st.st_uid, st.st_gid) < 0 || chmod(to, st.st_mode) < 0)
        return -1;
    return utimensat(AT_FDCWD, to, (struct timespec[]){ st.st_atim, st.st_mtim }, 0);
}

static int mount_copy(int fd, const char *dir, const char *root, struct error *err)
{
    AUTO_FREE char *lower = xasprintf("%s/lower", dir);
    AUTO_FREE char *upper = xasprintf("%s/upper", dir);
    AUTO_FREE char *work = xasprintf("%s/work", dir);
    AUTO_FREE char *options =
        xasprintf("lowerdir=%s,upperdir=%s,workdir=%s,redirect_dir=on", lower, upper, work);

    if (fs_make_dirs(lower, 0700, err) < 0 || fs_make_dirs(upper, 0700, err) < 0 ||
        fs_make_dirs(work, 0700, err) < 0 || fs_make_dirs(root, 0700, err) < 0 ||
        root_unshare(err) < 0 || loop_mount_squashfs(fd, lower, err) < 0)
        return error_result(err);
    if (copy_attributes(lower, upper) == 0 && mount("overlay", root, "overlay", 0, options) == 0)
        return 0;
    error_set(err, errno, "cannot mount an overlay in %s: %m", scratch_place());
    return error_hint(err, "set TMPDIR to a folder on a local disk");
}

/* Whatever the command leaves running ends with the namespace. */
static pid_t fork_into_new_pid_namespace(void)
{
    AUTO_CLOSE int own = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);

    if (own < 0 || unshare(CLONE_NEWPID) < 0)
        return -1;

    pid_t pid = fork();

    if (pid != 0)
        setns(own, CLONE_NEWPID);
    return pid;
}

static int run_inside(const char *root, const struct edit *edit, struct error *err)
{
    struct error *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return error_set(err, errno, "cannot map memory: %m");
    error_record(shared, EINTR, "the command was killed");

    pid_t pid = fork_into_new_pid_namespace();
    int result = 0;

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(edit_inside(root, edit, shared) < 0);
    }
    if (pid < 0) {
        result = error_set(err, errno, "cannot start a process in a namespace: %m");
    } else if (spawn_wait(pid) != 0) {
        *err = *shared;
        result = error_result(err);
    }
    munmap(shared, sizeof(*shared));
    return result;
}

int edit_image(int fd, const struct edit *edit, struct strlist *warnings, struct error *err)
{
    AUTO_SCRATCH_DIR struct scratch_dir dir = { 0 };

    if (scratch_dir_make(&dir, err) < 0)
        return error_result(err);

    AUTO_FREE char *root = xasprintf("%s/root", dir.path);

    if (mount_copy(fd, dir.path, root, err) < 0 || run_inside(root, edit, err) < 0)
        return error_result(err);

    int packed = pack_source(root, warnings, err);

    umount2(root, MNT_DETACH);
    return packed;
}
