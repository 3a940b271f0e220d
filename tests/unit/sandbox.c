#include "tests/unit/sandbox.h"

#include "base/fs.h"
#include "base/root.h"
#include "base/spawn.h"
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "tests/unit/test.h"

#include <sched.h>
#include <sys/mount.h>

static char *folder;

static const char *keep(char *text)
{
    static char *kept[4];
    static size_t next;

    next = (next + 1) % ARRAY_SIZE(kept);
    free(kept[next]);
    return kept[next] = text;
}

int sandbox_setup(void **state UNUSED)
{
    struct error err;

    folder = xstrdup("/tmp/drover-test.XXXXXX");
    if (!mkdtemp(folder))
        return -1;
    if (geteuid() == 0 && (root_unshare(&err) < 0 || unshare(CLONE_NEWNET) < 0 ||
                           mount("tmpfs", folder, "tmpfs", 0, "mode=0755") < 0))
        return -1;
    return chdir(folder);
}

int sandbox_teardown(void **state UNUSED)
{
    AUTO_FREE char *used = take_ptr(&folder);
    struct error err;

    if (chdir("/") < 0 || (geteuid() == 0 && umount2(used, MNT_DETACH) < 0))
        return -1;
    return fs_remove_tree(used, &err);
}

void sandbox_needs_root(void)
{
    if (geteuid() != 0) {
        print_message("# this test needs root\n");
        skip();
    }
}

const char *sandbox_path(const char *name)
{
    return keep(xasprintf("%s/%s", folder, name));
}

const char *sandbox_shell(const char *script)
{
    struct strbuf output = { 0 };
    struct error err;
    const struct spawn spawn = { .argv = SPAWN_ARGV("sh", "-ec", script), .cwd = folder };

    if (spawn_capture(&spawn, &output, &err) < 0)
        fail_msg("%s: %s", script, err.cause);
    return keep(strbuf_take(&output));
}
