#include "base/root.h"

#include "base/error.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static bool is_the_root(int fd)
{
    struct statx one, other;

    return statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &one) == 0 &&
           statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &other) == 0 &&
           one.stx_mnt_id == other.stx_mnt_id && one.stx_ino == other.stx_ino;
}

/* Makes the folder of a chroot the top of the namespace. Fails with errno set. */
static int promote(int root, const char *cwd)
{
    AUTO_CLOSE int tree =
        open_tree(root, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);

    if (tree < 0 || move_mount(tree, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        fchdir(tree) < 0 || chroot(".") < 0)
        return -1;
    return cwd && chdir(cwd) == 0 ? 0 : chdir("/");
}

/*
 * In a chroot, "/" may be no mount, so its propagation cannot be changed from there; and whoever
 * joined the namespace would land outside the chroot. So do the work from the namespace's top, to
 * which joining it leads, and then make the caller's root that top.
 */
static int isolate_mounts(void)
{
    AUTO_FREE char *cwd_path = getcwd(NULL, 0);
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int cwd = open(".", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int self = pidfd_open(getpid(), 0);

    if (root < 0 || cwd < 0 || self < 0 || setns(self, CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return -errno;
    return (is_the_root(root) ? fchdir(cwd) : promote(root, cwd_path)) < 0 ? -errno : 0;
}

int root_unshare(struct error *err)
{
    int result = unshare(CLONE_NEWNS) < 0 ? -errno : isolate_mounts();

    if (result < 0)
        return error_set(err, -result, "cannot make a mount namespace: %s", strerror(-result));
    return 0;
}

int root_pivot(const char *path, struct error *err)
{
    if (chdir(path) < 0)
        return error_set(err, errno, "cannot enter %s: %m", path);
    if (streq(path, "/"))
        return 0;
    /* The old root ends up stacked on the new one, so no folder is needed for it. */
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_set(err, errno, "cannot make %s the root: %m", path);
    return 0;
}

int root_enter(const char *path, struct error *err)
{
    return root_unshare(err) < 0 ? error_result(err) : root_pivot(path, err);
}
