#include "base/fs.h"
#include "tests/unit/test.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

static void a_tree_deeper_than_the_descriptor_limit_is_removed(UNUSED void **state)
{
    char top[] = "/tmp/drover-tree-XXXXXX";
    struct error err;

    assert_non_null(mkdtemp(top));

    int fd = open(top, O_PATH);

    /* "0" is also the first name that a lifted folder would get. */
    for (int depth = 0; depth < 1000; depth++) {
        AUTO_CLOSE int parent = fd;

        assert_int_equal(mkdirat(parent, "0", 0700), 0);
        fd = openat(parent, "0", O_PATH);
    }
    close(fd);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 128, 128 }), 0);
    assert_ok(fs_remove_tree(top, &err), &err);
    assert_false(fs_exists(top));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_deeper_than_the_descriptor_limit_is_removed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
