#include "launch/multiprog.h"
#include "tests/unit/test.h"

static void each_rank_gets_its_line(UNUSED void **state)
{
    static const char config[] = "# a comment\n"
                                 "4-5\thost\r\n"
                                 "\n"
                                 "0,2-3 echo %o 'a  %t' \"b %t\" \\\n c\\ d ''\n"
                                 "* rest %t";
    static const char *const commands[] = {
        "echo|0|a  %t|b 0|c d|", "rest|1", "echo|1|a  %t|b 2|c d|",
        "echo|2|a  %t|b 3|c d|", "host",   "host",
    };
    struct error err;

    assert_ok(multiprog_check(config, 100, &err), &err);
    for (uint32_t rank = 0; rank < ARRAY_SIZE(commands); rank++) {
        AUTO_STRLIST struct strlist argv = { 0 };

        assert_ok(multiprog_command(config, rank, &argv, &err), &err);

        AUTO_FREE char *joined = strlist_join(&argv, "|");

        assert_string_equal(joined, commands[rank]);
    }
}

static void bad_files_are_refused_with_the_line(UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "0 a\n", "No executable program specified for task 1" },
        { "", "No executable program specified for task 0" },
        { "0-1 a\n\n1 b\n", "lines 1 and 3 both name task 1" },
        { "0 a\n3-1 b\n", "line 2: '3-1' is not a list of tasks" },
        { "./a.out\n", "line 1: './a.out' is not a list of tasks" },
        { ", a\n", "line 1: ',' names no task" },
        { "0-1\n", "line 1: no program follows" },
        { "* a 'b\n", "line 1: a quote is not closed" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error err = { 0 };

        assert_true(multiprog_check(cases[i][0], 2, &err) < 0);
        assert_contains(err.cause, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rank_gets_its_line),
        cmocka_unit_test(bad_files_are_refused_with_the_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
