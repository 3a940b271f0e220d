#include "base/hostlist.h"
#include "tests/unit/test.h"

static void ranges_expand_in_the_order_written(UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "n[1,3,5-6],m1", "n1 n3 n5 n6 m1" },
        { "r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2" },
        { "n[008-10]", "n008 n009 n010" },
        { "n[1-2]-ib", "n1-ib n2-ib" },
        { " a b,\nc", "a b c" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_STRLIST struct strlist names = { 0 };
        struct error err;

        assert_ok(hostlist_expand(cases[i][0], &names, &err), &err);

        AUTO_FREE char *joined = strlist_join(&names, " ");

        assert_string_equal(joined, cases[i][1]);
    }
}

static void bad_lists_are_refused_with_a_reason(UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "n[7-3]", "backwards" },
        { "n[1", "do not match" },
        { "n1]", "do not match" },
        { "n[]", "numbers" },
        { "n[1,,2]", "numbers" },
        { "n[1x]", "expected" },
        { "n[1-999999999999]", "more than" },
        { "n[1-9999][1-9999][1-9999]", "more than" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_STRLIST struct strlist names = { 0 };
        struct error err = { 0 };

        if (hostlist_expand(cases[i][0], &names, &err) == 0 || !strstr(err.cause, cases[i][1]))
            fail_msg("'%s' gave: %s", cases[i][0], err.cause);
    }
}

static void neighbours_fold_and_order_is_kept(UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "n1 n2 n3 n5", "n[1-3,5]" },  { "n3 n1 n2", "n[3,1-2]" },
        { "n09 n10 n9", "n[09-10,9]" }, { "n9 n10", "n[9-10]" },
        { "n1 n1 n2", "n[1,1-2]" },     { "r1n1 r1n2 r2n1", "r1n[1-2],r2n1" },
        { "n n1 head", "n,n1,head" },   { "", "" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_STRLIST struct strlist names = { 0 };

        strlist_split(&names, cases[i][0], " ");

        AUTO_FREE char *folded = hostlist_compress(names.items, names.count);

        assert_string_equal(folded, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_expand_in_the_order_written),
        cmocka_unit_test(bad_lists_are_refused_with_a_reason),
        cmocka_unit_test(neighbours_fold_and_order_is_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
