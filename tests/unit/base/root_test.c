#include "base/fs.h"
#include "base/root.h"
#include "base/spawn.h"
#include "tests/unit/test.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

/* Returns the number of the step that failed. */
static int unshare_in_chroot(const char *dir)
{
    struct error err;

    if (chdir(dir) < 0 || mkdir("inner", 0755) < 0 || chroot(".") < 0 || chdir("/inner") < 0)
        return 1;
    if (root_unshare(&err) < 0 || !fs_exists("../inner"))
        return 2;
    if (mount("tmpfs", "/inner", "tmpfs", 0, NULL) < 0 || mkdir("/inner/private", 0755) < 0)
        return 3;
    /* As `drover lab exec` does. */
    if (setns(pidfd_open(getpid(), 0), CLONE_NEWNS) < 0 || !fs_exists("/inner/private"))
        return 4;
    return 0;
}

static void a_namespace_made_in_a_chroot_keeps_its_joiners_there(UNUSED void **state)
{
    char dir[] = "/tmp/drover-root-XXXXXX";
    struct error err;

    if (geteuid() != 0) {
        print_message("chroot needs root\n");
        skip();
    }
    assert_non_null(mkdtemp(dir));

    pid_t pid = fork();

    if (pid == 0)
        _exit(unshare_in_chroot(dir));
    assert_int_equal(spawn_exit_code(spawn_wait(pid)), 0);
    assert_ok(fs_remove_tree(dir, &err), &err); /* it would refuse a mount that had leaked */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_namespace_made_in_a_chroot_keeps_its_joiners_there),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
