#include "base/units.h"
#include "tests/unit/test.h"

static void sizes_are_powers_of_1024_in_any_spelling(UNUSED void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        { "100", 100 * MIB }, { "1K", KIB },        { "1.5g", 1536 * MIB }, { "4GB", 4 * GIB },
        { "4 GiB", 4 * GIB }, { "2T", 2048 * GIB }, { "0.0001K", 1 },       { "7B", 7 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error err;
        uint64_t bytes = 0;

        assert_ok(units_parse_size(cases[i].text, MIB, &bytes, &err), &err);
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void durations_add_up_their_parts(UNUSED void **state)
{
    static const struct {
        const char *text;
        int64_t seconds;
    } cases[] = {
        { "90", 90 }, { "15m", 900 }, { "1h30m", 5400 }, { "1.5h", 5400 }, { "2w", 1209600 }
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error err;
        int64_t seconds = 0;

        assert_ok(units_parse_duration(cases[i].text, &seconds, &err), &err);
        assert_int_equal(seconds, cases[i].seconds);
    }
}

static void what_is_no_quantity_is_refused(UNUSED void **state)
{
    static const char *const cases[] = { "",    "-1", "1e3",  "0x10", "inf",
                                         "1,5", "1Q", "1h30", "1BB",  "99999999999999999999999" };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error err;
        uint64_t number;
        int64_t seconds;

        if (units_parse_size(cases[i], 1, &number, &err) == 0 ||
            units_parse_duration(cases[i], &seconds, &err) == 0 ||
            units_parse_uint(cases[i], 0, UINT64_MAX, &number, &err) == 0)
            fail_msg("'%s' was accepted", cases[i]);
    }
}

static void quantities_print_briefly(UNUSED void **state)
{
    assert_string_equal(units_size(1536 * MIB).text, "1.5 GiB");
    assert_string_equal(units_size(512).text, "512 B");
    assert_string_equal(units_duration(0).text, "0s");
    assert_string_equal(units_duration(5410).text, "1h30m");
    assert_string_equal(units_duration(14 * 86400).text, "14d");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024_in_any_spelling),
        cmocka_unit_test(durations_add_up_their_parts),
        cmocka_unit_test(what_is_no_quantity_is_refused),
        cmocka_unit_test(quantities_print_briefly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
