#include "launch/pattern.h"
#include "tests/unit/test.h"

static const struct pattern_values task = { .job = 128,
                                            .step = 2,
                                            .rank = 7,
                                            .node_index = 1,
                                            .node = "n3",
                                            .user = "ann",
                                            .job_name = "a%j" };
static const struct pattern_values batch = {
    .job = 130, .array_job = 128, .array_task = 5, .step = PATTERN_BATCH_STEP
};

static void symbols_are_replaced(UNUSED void **state)
{
    static const struct {
        const struct pattern_values *values;
        const char *pattern, *name;
    } cases[] = {
        { &task, "%J-%s-%t-%n-%N-%u", "128.2-2-7-1-n3-ann" },
        { &task, "%x.out", "a%j.out" },
        { &task, "%A_%a", "128_4294967294" },
        { &task, "%4j-%2t-%9N", "0128-07-n3" },
        { &task, "%99999999999999t", "0000000007" },
        { &task, "a%%jb%zc%3z%", "a%jb%zc%3z%" },
        { &task, "a\\%j", "a%j" },
        { &batch, "%J-%s", "130-batch" },
        { &batch, "%A_%3a_%j", "128_005_130" },
        { &batch, "%N-%x", "%N-%x" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *name = pattern_expand(cases[i].pattern, cases[i].values);

        assert_string_equal(name, cases[i].name);
    }
}

static void relative_names_lie_in_the_working_directory(UNUSED void **state)
{
    static const char *const cases[][3] = {
        { "o%j", "/home/a%j", "/home/a%j/o128" },
        { "o", "/", "/o" },
        { "/log/%u", "/home", "/log/ann" },
        { "none", "/home", "/dev/null" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *path = pattern_path(cases[i][0], cases[i][1], &task);

        assert_string_equal(path, cases[i][2]);
    }
}

static void the_symbols_say_who_shares_a_file(UNUSED void **state)
{
    assert_int_equal(pattern_scope("%j.%s-%%t%"), PATTERN_PER_STEP);
    assert_int_equal(pattern_scope("\\%t"), PATTERN_PER_STEP);
    assert_int_equal(pattern_scope("%j-%N"), PATTERN_PER_NODE);
    assert_int_equal(pattern_scope("%n-%03t"), PATTERN_PER_TASK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_are_replaced),
        cmocka_unit_test(relative_names_lie_in_the_working_directory),
        cmocka_unit_test(the_symbols_say_who_shares_a_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
