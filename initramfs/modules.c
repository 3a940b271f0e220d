#include "initramfs/modules.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/inside.h"
#include "base/log.h"
#include "base/map.h"
#include "base/strlist.h"
#include "base/xalloc.h"
#include "initramfs/gzip_modules.h"
#include "initramfs/layout.h"

#include <fnmatch.h>
#include <glob.h>
#include <libkmod.h>

#define MAX_ROUNDS 8 /* of drivers that bring further devices */

const char *const modules_all_devices[] = { "*", NULL };

static int in_module_root(int (*work)(void *arg, struct error *err), const void *arg,
                          struct error *err)
{
    return inside_run(fs_exists(NODE_ROOT "/sys/module") ? NODE_ROOT : "/", work, (void *)arg, err);
}

static int open_library(struct kmod_ctx **library, struct error *err)
{
    *library = kmod_new(NULL, NULL);
    if (!*library)
        return error_set(err, ENOMEM, "cannot start libkmod");
    kmod_set_log_priority(*library, 0);
    /* Only a speed-up, and a kernel without modules has no indexes. */
    kmod_load_resources(*library);
    return 0;
}

static int load(struct kmod_ctx *library, const char *name, unsigned flags, struct error *err)
{
    struct kmod_list *found = NULL, *item;
    int result = 0;

    if (kmod_module_new_from_lookup(library, name, &found) < 0 || !found)
        return error_set(err, ENOENT, "the image's kernel has no module '%s'", name);
    kmod_list_foreach(item, found)
    {
        struct kmod_module *module = kmod_module_get_module(item);
        int code = gzip_module_probe(module, flags);

        if (code < 0)
            result = error_set(err, -code, "cannot load the module %s: %s",
                               kmod_module_get_name(module), strerror(-code));
        kmod_module_unref(module);
    }
    kmod_module_unref_list(found);
    return result;
}

static int load_by_name(void *arg, struct error *err)
{
    struct kmod_ctx *library;

    if (open_library(&library, err) < 0)
        return error_result(err);

    int result = load(library, arg, KMOD_PROBE_APPLY_BLACKLIST_ALIAS_ONLY, err);

    kmod_unref(library);
    return result;
}

int modules_load(const char *name, struct error *err)
{
    return in_module_root(load_by_name, name, err);
}

static bool matches_any(const char *const *patterns, const char *alias)
{
    while (*patterns && fnmatch(*patterns, alias, 0) != 0)
        patterns++;
    return *patterns;
}

/* Only on the buses that the patterns begin with: a machine has hundreds of other devices. */
static void list_devices(const char *const *patterns, glob_t *files)
{
    AUTO_STRLIST struct strlist searched = { 0 };

    for (; *patterns; patterns++) {
        AUTO_FREE char *search =
            xasprintf("/sys/bus/%.*s/devices/*/modalias", (int)strcspn(*patterns, ":"), *patterns);

        if (strlist_contains(&searched, search))
            continue;
        glob(search, searched.count ? GLOB_APPEND : 0, NULL, files);
        strlist_add(&searched, search);
    }
}

static bool has_driver(const char *modalias_path)
{
    AUTO_FREE char *link =
        xasprintf("%.*sdriver", (int)(basename(modalias_path) - modalias_path), modalias_path);

    return fs_exists(link);
}

/* Returns whether there was a device not seen before. */
static bool load_for_new_devices(struct kmod_ctx *library, const char *const *patterns,
                                 struct map *seen)
{
    AUTO(globfree) glob_t files = { 0 };
    bool any = false;

    list_devices(patterns, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        if (map_get(seen, files.gl_pathv[i]))
            continue;
        map_put(seen, files.gl_pathv[i], seen);

        AUTO_FREE char *alias = fs_read_line(files.gl_pathv[i]);
        struct error err;

        if (is_empty(alias) || !matches_any(patterns, alias) || map_get(seen, alias))
            continue;
        /* A search for particular drivers is in a hurry. The full one also finds add-on modules. */
        if (patterns != modules_all_devices && has_driver(files.gl_pathv[i]))
            continue;
        map_put(seen, alias, seen);
        any = true;
        /* Most devices have no driver, and many drivers decline the devices that they match. */
        if (load(library, alias, KMOD_PROBE_APPLY_BLACKLIST, &err) < 0 && err.code != ENOENT &&
            err.code != ENODEV)
            log_warning("%s", err.cause);
    }
    return any;
}

static int load_drivers(void *arg, struct error *err)
{
    struct kmod_ctx *library;
    struct map seen = { 0 };

    if (open_library(&library, err) < 0)
        return error_result(err);
    for (int round = 0; round < MAX_ROUNDS && load_for_new_devices(library, arg, &seen);)
        round++;
    map_free(&seen, NULL);
    kmod_unref(library);
    return 0;
}

int modules_load_drivers(const char *const *patterns, struct error *err)
{
    return in_module_root(load_drivers, patterns, err);
}
