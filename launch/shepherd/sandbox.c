#include "launch/shepherd/sandbox.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/root.h"
#include "base/strbuf.h"
#include "base/strlist.h"
#include "base/units.h"
#include "base/xalloc.h"
#include "launch/shepherd/identity.h"
#include "launch/spool.h"

#include <fcntl.h>
#include <libgen.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define SCRATCH "/scratch"
#define MAX_ACCOUNT_FILE_SIZE (64 * MIB)

static int bind_mount(const char *source, const char *target, struct error *err)
{
    if (mount(source, target, NULL, MS_BIND | MS_REC, NULL) < 0)
        return error_set(err, errno, "cannot mount %s on %s: %m", source, target);
    return 0;
}

static int make_file(const char *path, const void *bytes, size_t size, mode_t mode,
                     struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, mode);

    if (fd < 0 || fs_write_all(fd, bytes, size) < 0)
        return error_set(err, errno, "cannot write %s: %m", path);
    return 0;
}

static int make_file_point(const char *path, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);

    if (fs_exists(path))
        return 0;
    if (fs_make_dirs(dirname(copy), 0755, err) < 0)
        return error_result(err);
    return make_file(path, NULL, 0, 0644, err);
}

/* Asks no file server, which may be down. */
static bool is_mount_point(const char *path, struct statx *st)
{
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
                 STATX_TYPE, st) == 0 &&
           (st->stx_attributes & STATX_ATTR_MOUNT_ROOT ||
            !(st->stx_attributes_mask & STATX_ATTR_MOUNT_ROOT));
}

/* The rest of `path`, from its slash on, if it lies below `folder`. */
static const char *below(const char *path, const char *folder)
{
    const char *rest = starts_with(path, folder);

    return rest && *rest == '/' ? rest : NULL;
}

static bool lies_below_another(const char *path, const struct strlist *points)
{
    for (size_t i = 0; i < points->count; i++) {
        if (below(path, points->items[i]))
            return true;
    }
    return false;
}

/* Covers `target` with the folder `own`, leaving the mounts below `target` in sight. */
static int cover(const char *target, const char *own, const struct strlist *mount_points,
                 struct error *err)
{
    AUTO_STRLIST struct strlist inside = { 0 };
    struct statx st;

    if (fs_make_dirs(target, 01777, err) < 0 || fs_make_dirs(own, 01777, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < mount_points->count; i++) {
        const char *point = mount_points->items[i];

        if (below(point, target) && !strlist_contains(&inside, point) && is_mount_point(point, &st))
            strlist_add(&inside, point);
    }
    for (size_t i = 0; i < inside.count; i++) {
        const char *point = inside.items[i];
        AUTO_FREE char *copy = xasprintf("%s%s", own, below(point, target));

        if (lies_below_another(point, &inside) || !is_mount_point(point, &st))
            continue;
        if ((S_ISDIR(st.stx_mode) ? fs_make_dirs(copy, 0755, err) : make_file_point(copy, err)) < 0)
            return error_result(err);
        /* It may have been unmounted and removed this very moment. */
        if (bind_mount(point, copy, err) < 0 && err->code != ENOENT)
            return error_result(err);
    }
    return bind_mount(own, target, err);
}

static int list_mount_points(int proc_self, struct strlist *points, struct error *err)
{
    int fd = openat(proc_self, "mounts", O_RDONLY | O_CLOEXEC);
    FILE *table = fd < 0 ? NULL : fdopen(fd, "r");

    if (!table)
        return error_set(err, errno, "cannot list the mounts: %m");
    for (struct mntent *entry; (entry = getmntent(table));)
        strlist_add(points, entry->mnt_dir);
    fclose(table);
    return 0;
}

/* Makes the job a folder on the node's scratch disk. *out stays NULL if there is no such disk. */
static int make_scratch(const Pb__ShepherdSetup *setup, int spool, char **out, struct error *err)
{
    struct statx st;

    /* File systems in memory and on the network have no major number. */
    if (streq(setup->root, "/") || !is_mount_point(SCRATCH, &st) || !st.stx_dev_major)
        return 0;

    AUTO_FREE char *path =
        xasprintf(SCRATCH "/drover-job-%s-XXXXXX", spool_attempt_name(setup->launch->attempt).text);

    if (!mkdtemp(path))
        return error_set(err, errno, "cannot make the job's folder in " SCRATCH ": %m");

    AUTO_FREE char *outside = xasprintf("%s%s", setup->root, path);

    if (symlinkat(outside, spool, SPOOL_SCRATCH) < 0)
        return error_set(err, errno, "cannot record %s in the spool: %m", path);
    *out = take_ptr(&path);
    return 0;
}

static int make_temporary_folders(const Pb__ShepherdSetup *setup, int proc_self, int spool,
                                  struct error *err)
{
    AUTO_STRLIST struct strlist points = { 0 };
    AUTO_FREE char *scratch = NULL;

    if (list_mount_points(proc_self, &points, err) < 0 ||
        make_scratch(setup, spool, &scratch, err) < 0)
        return error_result(err);

    AUTO_FREE char *tmp = xasprintf("%s/tmp", scratch ? scratch : JOB_DIR);

    if (cover("/tmp", tmp, &points, err) < 0)
        return error_result(err);
    return cover("/dev/shm", JOB_DIR "/shm", &points, err);
}

static int add_identity(const Pb__User *user, struct error *err)
{
    static const struct {
        const char *path, *own;
        char *(*merge)(const char *image_text, const Pb__User *user);
    } files[] = {
        { "/etc/passwd", JOB_DIR "/passwd", identity_passwd },
        { "/etc/group", JOB_DIR "/group", identity_group },
    };

    /* The head gives a user that it does not know a number for a name, which would hide SSSD's. */
    if (!user->name[strspn(user->name, "0123456789")] && fs_exists("/var/lib/sss/pipes/nss"))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_STRBUF struct strbuf image = { 0 };

        if (make_file_point(files[i].path, err) < 0 ||
            fs_read(files[i].path, MAX_ACCOUNT_FILE_SIZE, &image, err) < 0)
            return error_result(err);

        AUTO_FREE char *text = files[i].merge(strbuf_text(&image), user);

        if (text && (make_file(files[i].own, text, strlen(text), 0644, err) < 0 ||
                     bind_mount(files[i].own, files[i].path, err) < 0))
            return error_result(err);
    }
    return 0;
}

static int add_script(const Pb__JobLaunch *launch, struct error *err)
{
    const ProtobufCBinaryData *script = &launch->batch->script;

    if (make_file(SANDBOX_SCRIPT, script->data, script->len, 0500, err) < 0)
        return error_result(err);
    if (chown(SANDBOX_SCRIPT, launch->user->uid, launch->user->gid) < 0)
        return error_set(err, errno, "cannot give the script to %s: %m", launch->user->name);
    return 0;
}

/* After the pivot, so that the image's symbolic links lead nowhere outside it. */
static int furnish(const Pb__ShepherdSetup *setup, int proc_self, int spool, struct error *err)
{
    AUTO_FREE char *marker = sandbox_marker(setup);

    /* What the job writes here counts against its memory limit, so no other limit is needed. */
    if (mount("job", JOB_DIR, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755,size=100%") < 0)
        return error_set(err, errno, "cannot mount a tmpfs on " JOB_DIR ": %m");
    if (make_file(marker, NULL, 0, 0444, err) < 0 ||
        make_temporary_folders(setup, proc_self, spool, err) < 0 ||
        add_identity(setup->launch->user, err) < 0)
        return error_result(err);
    return setup->launch->batch ? add_script(setup->launch, err) : 0;
}

static int hold_current(int proc_self, struct sandbox *place, struct error *err)
{
    place->namespace = openat(proc_self, "ns/mnt", O_RDONLY | O_CLOEXEC);
    place->root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (place->namespace < 0 || place->root < 0)
        return error_set(err, errno, "cannot hold a mount namespace: %m");
    return 0;
}

static void let_go(struct sandbox *place)
{
    close_fd(&place->namespace);
    close_fd(&place->root);
}

int sandbox_make(const Pb__ShepherdSetup *setup, const char *folder, struct sandbox *sandbox,
                 struct error *err)
{
    AUTO_CLOSE int proc_self = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int spool = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(let_go) struct sandbox home = { -1, -1 };

    if (hold_current(proc_self, &home, err) < 0)
        return error_result(err);

    bool made = root_enter(setup->root, err) == 0 && furnish(setup, proc_self, spool, err) == 0 &&
                hold_current(proc_self, sandbox, err) == 0;

    return sandbox_enter(&home, err) == 0 && made ? 0 : error_result(err);
}

int sandbox_enter(const struct sandbox *sandbox, struct error *err)
{
    /* The chroot changes nothing, unless the agent itself was started in one. */
    if (setns(sandbox->namespace, CLONE_NEWNS) < 0 || fchdir(sandbox->root) < 0 || chroot(".") < 0)
        return error_set(err, errno, "cannot enter a mount namespace: %m");
    return 0;
}

int sandbox_remove(struct sandbox *sandbox, const char *folder, struct error *err)
{
    char scratch[PATH_MAX] = "";

    let_go(sandbox);
    if (readlink(spool_path(folder, SPOOL_SCRATCH).text, scratch, sizeof(scratch) - 1) < 0)
        return 0;
    return fs_remove_tree(scratch, err);
}

char *sandbox_marker(const Pb__ShepherdSetup *setup)
{
    return xasprintf(JOB_DIR "/%s-%s-%s", spool_attempt_name(setup->launch->attempt).text,
                     setup->node, setup->launch->boot_id);
}
