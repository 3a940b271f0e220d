#include "base/prompt.h"
#include "base/spawn.h"
#include "tests/unit/test.h"

#include <sys/resource.h>

#define NOBODY 65534

/* As a command does: it starts out prompt, and then finds that its work is long. */
static int nice_after_giving_way(void)
{
    if (geteuid() == 0 && setuid(NOBODY) < 0)
        return 100;
    prompt_thread(0);
    prompt_give_way();
    return getpriority(PRIO_PROCESS, 0);
}

static void an_ordinary_user_gives_way_too(UNUSED void **state)
{
    if (getpriority(PRIO_PROCESS, 0) != 0) {
        print_message("a priority that the caller has chosen stands\n");
        skip();
    }

    pid_t pid = fork();

    if (pid == 0)
        _exit(nice_after_giving_way());
    assert_int_equal(spawn_exit_code(spawn_wait(pid)), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_ordinary_user_gives_way_too),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
