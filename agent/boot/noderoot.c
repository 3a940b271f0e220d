#include "agent/boot/noderoot.h"

#include "agent/boot/mounts.h"
#include "base/error.h"
#include "base/fs.h"
#include "base/inside.h"
#include "base/site.h"
#include "base/strlist.h"
#include "base/xalloc.h"

#include <libgen.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* /sys is last, as it tells drover-modprobe that the root is ready for use. */
static const char *const shared_with_agent[] = { "/proc", "/dev", SITE_RUN_DIR, "/sys" };

struct file {
    const char *path, *text;
    bool only_if_absent;
};

static int write_inside(void *arg, struct error *err)
{
    const struct file *file = arg;
    AUTO_FREE char *copy = xstrdup(file->path);
    struct stat st;

    if (file->only_if_absent && lstat(file->path, &st) == 0)
        return 0;
    if (fs_make_dirs(dirname(copy), 0755, err) < 0)
        return error_result(err);
    return fs_replace(file->path, file->text, strlen(file->text), 0644, false, err);
}

int noderoot_write(const char *root, const char *path, const char *text, struct error *err)
{
    return inside_run(root, write_inside, &(struct file){ path, text, false }, err);
}

static int mount_overlay(const char *root, const char *image_path, struct error *err)
{
    AUTO_FREE char *changes = xasprintf("%s.rw", root);
    AUTO_FREE char *upper = xasprintf("%s/upper", changes), *work = xasprintf("%s/work", changes);
    AUTO_FREE char *options =
        xasprintf("lowerdir=%s,upperdir=%s,workdir=%s", image_path, upper, work);

    umount2(root, MNT_DETACH);
    umount2(changes, MNT_DETACH);
    if (fs_make_dirs(root, 0755, err) < 0 || fs_make_dirs(changes, 0700, err) < 0)
        return error_result(err);
    if (mount("tmpfs", changes, "tmpfs", 0, "mode=0700") < 0)
        return error_set(err, errno, "cannot mount a tmpfs on %s: %m", changes);
    if (fs_make_dirs(upper, 0755, err) < 0 || fs_make_dirs(work, 0700, err) < 0)
        return error_result(err);
    if (mount("overlay", root, "overlay", 0, options) < 0)
        return error_set(err, errno, "cannot mount an overlay on the image: %m");
    return 0;
}

static int mount_tmp(const char *root, struct error *err)
{
    AUTO_FREE char *target = NULL;

    if (mounts_make_point(root, "/tmp", &target, err) < 0)
        return error_result(err);
    if (mount("tmpfs", target, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") < 0)
        return error_set(err, errno, "cannot mount /tmp: %m");
    return 0;
}

static int share_with_agent(const char *root, const char *path, struct error *err)
{
    AUTO_FREE char *target = NULL;

    if (fs_make_dirs(path, 0755, err) < 0 || mounts_make_point(root, path, &target, err) < 0)
        return error_result(err);
    /* A slave, so that nothing done to this root reaches the agent's. */
    if (mount(path, target, NULL, MS_BIND | MS_REC, NULL) < 0 ||
        mount(NULL, target, NULL, MS_SLAVE | MS_REC, NULL) < 0)
        return error_set(err, errno, "cannot mount %s in the node root: %m", path);
    return 0;
}

static char *resolver_text(const Pb__NodeSetup *setup)
{
    AUTO_STRLIST struct strlist lines = { 0 };

    for (size_t i = 0; i < setup->n_interfaces; i++) {
        for (size_t j = 0; j < setup->interfaces[i]->n_dns; j++) {
            AUTO_FREE char *line = xasprintf("nameserver %s\n", setup->interfaces[i]->dns[j]);

            if (!strlist_contains(&lines, line))
                strlist_add(&lines, line);
        }
    }
    return strlist_join(&lines, "");
}

static char *module_rules(const Pb__NodeSetup *setup)
{
    struct strbuf text = { 0 };

    for (size_t i = 0; i < setup->n_blacklist_modules; i++)
        strbuf_printf(&text, "blacklist %s\n", setup->blacklist_modules[i]);
    for (size_t i = 0; i < setup->n_module_options; i++)
        strbuf_printf(&text, "options %s %s\n", setup->module_options[i]->key,
                      setup->module_options[i]->value);
    return strbuf_take(&text);
}

static int write_settings(const char *root, const char *node_name, const Pb__NodeSetup *setup,
                          struct error *err)
{
    AUTO_FREE char *host_name = xasprintf("%s\n", node_name);
    AUTO_FREE char *resolver = resolver_text(setup), *rules = module_rules(setup);
    /* Without `dns`, an image's own settings stand. Apptainer needs the file, even empty. */
    struct file resolv_conf = { "/etc/resolv.conf", resolver, .only_if_absent = !*resolver };

    if (noderoot_write(root, "/etc/hostname", host_name, err) < 0 ||
        inside_run(root, write_inside, &resolv_conf, err) < 0 ||
        (*rules && noderoot_write(root, "/etc/modprobe.d/zz-drover.conf", rules, err) < 0))
        return error_result(err);
    return 0;
}

int noderoot_assemble(const char *root, const char *image_path, const char *node_name,
                      const Pb__NodeSetup *setup, struct error *err)
{
    if (mount_overlay(root, image_path, err) < 0 ||
        write_settings(root, node_name, setup, err) < 0 || mount_tmp(root, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < ARRAY_SIZE(shared_with_agent); i++) {
        if (share_with_agent(root, shared_with_agent[i], err) < 0)
            return error_result(err);
    }
    if (mount(NULL, root, NULL, MS_SHARED | MS_REC, NULL) < 0)
        return error_set(err, errno, "cannot share the node root's mounts with jobs: %m");
    return 0;
}
