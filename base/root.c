#include "base/root.h"

#include "base/error.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

int root_unshare(struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_set(err, errno, "cannot make a mount namespace: %m");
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
