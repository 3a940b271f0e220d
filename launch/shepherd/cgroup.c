#include "launch/shepherd/cgroup.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/strlist.h"
#include "base/units.h"
#include "base/xalloc.h"
#include "launch/cpus.h"

#include <dirent.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>

static int write_setting(const char *path, const char *name, const char *value, struct error *err)
{
    AUTO_FREE char *file = xasprintf("%s/%s", path, name);

    return fs_write_text(file, value, err);
}

/* The number after `key` in a file of "KEY NUMBER" lines, or in a file of one number. Else 0. */
static uint64_t read_number(const char *path, const char *name, const char *key)
{
    AUTO_FREE char *file = xasprintf("%s/%s", path, name);
    AUTO_FREE char *text = fs_read_line(file);
    AUTO_STRLIST struct strlist lines = { 0 };

    strlist_split(&lines, text ? text : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *rest = starts_with(lines.items[i], key ? key : "");

        if (rest && (!key || *rest == ' '))
            return strtoull(rest, NULL, 10);
    }
    return 0;
}

static int apply_limits(const char *path, const struct cgroup_limits *limits, struct error *err)
{
    AUTO_FREE char *cpus = limits->cpus ? cpus_list_text(limits->cpus) : NULL;
    AUTO_FREE char *bytes = xasprintf("%" PRIu64, limits->memory_mib * MIB);

    if (cpus && write_setting(path, "cpuset.cpus", cpus, err) < 0)
        return error_result(err);
    if (!limits->memory_mib)
        return 0;
    /* Swap would let it outgrow the limit. A kernel without swap has no such setting. */
    if (write_setting(path, "memory.swap.max", "0", err) < 0 && err->code != ENOENT)
        return error_result(err);
    return write_setting(path, "memory.max", bytes, err);
}

static int delegate_controllers(const char *path, struct error *err)
{
    if (write_setting(path, "cgroup.subtree_control", "+cpuset +memory", err) == 0)
        return 0;
    return error_hint(err, "the node's kernel needs cgroup v2 with cpuset and memory controllers");
}

/* The first job of a boot makes the folder that all jobs' cgroups are in. */
static int make_parent(const char *path, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    char *parent = dirname(copy);
    AUTO_FREE char *top = xasprintf("%s/..", parent);

    if (mkdir(parent, 0755) < 0 && errno != EEXIST)
        return error_set(err, errno, "cannot make the cgroup %s: %m", parent);
    return delegate_controllers(top, err) < 0 ? error_result(err)
                                              : delegate_controllers(parent, err);
}

static int make(const char *path, const struct cgroup_limits *limits, struct error *err)
{
    if (mkdir(path, 0755) < 0)
        return error_set(err, errno, "cannot make the cgroup %s: %m", path);
    return apply_limits(path, limits, err);
}

int cgroup_make_branch(const char *path, const struct cgroup_limits *limits, struct error *err)
{
    if (make_parent(path, err) < 0 || make(path, limits, err) < 0)
        return error_result(err);
    return delegate_controllers(path, err);
}

int cgroup_make_leaf(const char *path, const struct cgroup_limits *limits, struct error *err)
{
    if (make(path, limits, err) < 0)
        return error_result(err);
    return write_setting(path, "memory.oom.group", "1", err);
}

int cgroup_join(const char *path, struct error *err)
{
    return write_setting(path, "cgroup.procs", "0", err);
}

void cgroup_kill(const char *path)
{
    struct error ignored; /* before Linux 5.14 the callers' walk of descendants does it all */

    write_setting(path, "cgroup.kill", "1", &ignored);
}

uint64_t cgroup_oom_kills(const char *path)
{
    return read_number(path, "memory.events", "oom_kill");
}

struct cgroup_usage cgroup_usage(const char *path)
{
    uint64_t peak = read_number(path, "memory.peak", NULL);
    uint64_t files = read_number(path, "memory.stat", "file");
    uint64_t in_tmpfs = read_number(path, "memory.stat", "shmem");
    /* The peak counts cached files, which only fill room that nothing else wanted. */
    uint64_t cached = files - MIN(in_tmpfs, files);

    return (struct cgroup_usage){
        .user_cpu_ms = read_number(path, "cpu.stat", "user_usec") / 1000,
        .system_cpu_ms = read_number(path, "cpu.stat", "system_usec") / 1000,
        .peak_memory_kib = (peak - MIN(cached, peak)) / KIB,
    };
}

int cgroup_remove(const char *path, struct error *err)
{
    DIR *dir = opendir(path);

    if (!dir)
        return errno == ENOENT ? 0 : error_set(err, errno, "cannot list the cgroup %s: %m", path);
    for (struct dirent *entry; (entry = readdir(dir));) {
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.') {
            AUTO_FREE char *child = xasprintf("%s/%s", path, entry->d_name);

            cgroup_remove(child, err); /* if that fails, so does what follows */
        }
    }
    closedir(dir);
    return rmdir(path) < 0 ? error_set(err, errno, "cannot remove the cgroup %s: %m", path) : 0;
}
