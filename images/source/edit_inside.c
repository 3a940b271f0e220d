#include "images/source/edit_inside.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/root.h"
#include "base/spawn.h"
#include "base/xalloc.h"

#include <fcntl.h>
#include <libgen.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#define RESOLV_CONF "/etc/resolv.conf"
#define MEMORY_MAJOR 1
#define TTY_MAJOR 5

static const struct {
    const char *path;
    unsigned major, minor;
} devices[] = {
    { "/dev/null", MEMORY_MAJOR, 3 },    { "/dev/zero", MEMORY_MAJOR, 5 },
    { "/dev/full", MEMORY_MAJOR, 7 },    { "/dev/random", MEMORY_MAJOR, 8 },
    { "/dev/urandom", MEMORY_MAJOR, 9 }, { "/dev/tty", TTY_MAJOR, 0 },
    { "/dev/ptmx", TTY_MAJOR, 2 },
};

static const struct {
    const char *path, *target;
} device_links[] = {
    { "/dev/fd", "/proc/self/fd" },
    { "/dev/stdin", "fd/0" },
    { "/dev/stdout", "fd/1" },
    { "/dev/stderr", "fd/2" },
};

/* A package's scripts must reach neither the head's disks nor its kernel's settings. */
static const struct {
    const char *path, *source, *type;
    unsigned long flags;
    const char *options;
} system_mounts[] = {
    { "/proc", "proc", "proc", 0, NULL },
    { "/proc/sys", "/proc/sys", NULL, MS_BIND, NULL },
    { "/proc/sys", NULL, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL },
    { "/sys", "sysfs", "sysfs", MS_RDONLY, NULL },
    { "/dev", "tmpfs", "tmpfs", 0, "mode=755" },
    { "/dev/pts", "devpts", "devpts", 0, "ptmxmode=666" },
    { "/dev/shm", "tmpfs", "tmpfs", 0, NULL },
};

static const char *const passed_variables[] = { "TERM", "http_proxy", "https_proxy", "no_proxy" };

struct bind {
    int fd;
    const char *target;
};

/* What has to go again, so that it does not end up in the image. */
struct scaffold {
    struct bind *binds;
    size_t n_binds;
    struct strlist mounted, made;
};

static int make_folder(const char *path)
{
    return mkdir(path, 0755);
}

static int make_file(const char *path)
{
    return mknod(path, S_IFREG | 0644, 0);
}

/* Keeps the time of the folder above, or an edit that changes nothing would make a version. */
static int change_quietly(int (*change)(const char *path), const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *parent = dirname(copy);
    struct stat st;

    if (stat(parent, &st) < 0 || change(path) < 0)
        return -1;
    return utimensat(AT_FDCWD, parent, (struct timespec[]){ st.st_atim, st.st_mtim }, 0);
}

static int make_mount_point(struct scaffold *scaffold, const char *path, bool is_folder)
{
    AUTO_FREE char *parent = xstrdup(path);
    struct stat st;

    if (lstat(path, &st) == 0)
        return 0;
    if (errno != ENOENT || make_mount_point(scaffold, dirname(parent), true) < 0 ||
        change_quietly(is_folder ? make_folder : make_file, path) < 0)
        return -1;
    strlist_add(&scaffold->made, path);
    return 0;
}

static int hold_source(struct scaffold *scaffold, const char *source, const char *target,
                       struct error *err)
{
    int fd = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);

    if (fd < 0)
        return error_set(err, errno, "cannot bind %s: %m", source);
    *ARRAY_PUSH(scaffold->binds, scaffold->n_binds) = (struct bind){ fd, target };
    return 0;
}

static int hold_sources(struct scaffold *scaffold, const struct edit *edit, struct error *err)
{
    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };

    if (fs_exists(RESOLV_CONF)) {
        if (hold_source(scaffold, RESOLV_CONF, RESOLV_CONF, err) < 0)
            return error_result(err);
        if (mount_setattr(scaffold->binds[0].fd, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)) <
            0)
            return error_set(err, errno, "cannot bind " RESOLV_CONF " read-only: %m");
    }
    for (size_t i = 0; i < edit->binds.count; i++) {
        const char *bind = edit->binds.items[i], *colon = strrchr(bind, ':');
        AUTO_FREE char *source = xstrndup(bind, colon - bind);

        if (hold_source(scaffold, source, colon + 1, err) < 0)
            return error_result(err);
    }
    return 0;
}

static int mount_system(struct scaffold *scaffold, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(system_mounts); i++) {
        const char *path = system_mounts[i].path;

        if (make_mount_point(scaffold, path, true) < 0 ||
            mount(system_mounts[i].source, path, system_mounts[i].type, system_mounts[i].flags,
                  system_mounts[i].options) < 0)
            return error_set(err, errno, "cannot mount %s in the image: %m", path);
        strlist_add(&scaffold->mounted, path);
    }
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
        if (mknod(devices[i].path, S_IFCHR | 0666, makedev(devices[i].major, devices[i].minor)) < 0)
            return error_set(err, errno, "cannot make %s in the image: %m", devices[i].path);
    }
    for (size_t i = 0; i < ARRAY_SIZE(device_links); i++) {
        if (symlink(device_links[i].target, device_links[i].path) < 0)
            return error_set(err, errno, "cannot make %s in the image: %m", device_links[i].path);
    }
    return 0;
}

/* A file is mounted on a link itself, since resolv.conf is often one that leads nowhere. */
static int mount_binds(struct scaffold *scaffold, struct error *err)
{
    for (size_t i = 0; i < scaffold->n_binds; i++) {
        const struct bind *bind = &scaffold->binds[i];
        struct stat st;

        if (fstat(bind->fd, &st) < 0 ||
            make_mount_point(scaffold, bind->target, S_ISDIR(st.st_mode)) < 0 ||
            move_mount(bind->fd, "", AT_FDCWD, bind->target,
                       MOVE_MOUNT_F_EMPTY_PATH |
                           (S_ISDIR(st.st_mode) ? MOVE_MOUNT_T_SYMLINKS : 0)) < 0)
            return error_set(err, errno, "cannot bind at %s in the image: %m", bind->target);
        strlist_add(&scaffold->mounted, bind->target);
    }
    return 0;
}

/* A folder in which the command put something stays. Nothing goes while a bind is still there. */
static int take_down(const struct scaffold *scaffold, struct error *err)
{
    for (size_t i = scaffold->mounted.count; i-- > 0;) {
        if (umount2(scaffold->mounted.items[i], MNT_DETACH) < 0 && errno != EINVAL)
            return error_set(err, errno, "cannot unmount %s: %m", scaffold->mounted.items[i]);
    }
    for (size_t i = scaffold->made.count; i-- > 0;)
        change_quietly(remove, scaffold->made.items[i]);
    return 0;
}

static int run_command(const char *const *argv, struct error *err)
{
    AUTO_STRLIST struct strlist env = { 0 };
    const char *const shell[] = { fs_exists("/bin/bash") ? "/bin/bash" : "/bin/sh", NULL };
    int status = 0;

    STRLIST_ADD(&env, "PATH=" SPAWN_PATH, "HOME=/root");
    strlist_pass_env(&env, passed_variables, ARRAY_SIZE(passed_variables));

    const struct spawn command = { .argv = argv ? argv : shell,
                                   .env = (const char *const *)env.items };
    pid_t pid = spawn_start(&command, err), ended;

    if (pid < 0)
        return pid;
    while ((ended = wait(&status)) != pid) {
        if (ended < 0 && errno != EINTR)
            return error_set(err, errno, "cannot wait for %s: %m", command.argv[0]);
    }
    if (status)
        return error_set(err, ECANCELED, "%s ended with status %d, so no version was made",
                         command.argv[0], spawn_exit_code(status));
    return 0;
}

int edit_inside(const char *root, const struct edit *edit, struct error *err)
{
    static struct scaffold scaffold; /* lasts as long as the process */

    umask(0);
    if (unshare(CLONE_NEWUTS | CLONE_NEWIPC) < 0)
        return error_set(err, errno, "cannot make namespaces: %m");
    if (root_unshare(err) < 0 || hold_sources(&scaffold, edit, err) < 0 ||
        root_pivot(root, err) < 0 || mount_system(&scaffold, err) < 0 ||
        mount_binds(&scaffold, err) < 0)
        return error_result(err);
    umask(022);
    if (run_command(edit->argv, err) < 0)
        return error_result(err);
    return take_down(&scaffold, err);
}
