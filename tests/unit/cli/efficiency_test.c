#include "cli/job/report/efficiency.h"

#include "tests/unit/test.h"

static void the_fit_finds_the_serial_fraction_without_a_run_on_one_core(UNUSED void **state)
{
    /* 1000 s on one core, of which a tenth is serial. */
    static const struct timed_run runs[] = { { 8, 212.5 }, { 2, 540 }, { 4, 325 }, { 2, 560 } };
    struct scaling scaling;

    assert_true(efficiency_fit(runs, ARRAY_SIZE(runs), &scaling));
    assert_float_equal(scaling.serial_fraction, 0.1, 1e-6);
    assert_int_equal(scaling.base.cores, 2);
    assert_float_equal(scaling.base.seconds, 550, 1e-3);
}

static void the_fraction_stays_between_none_and_all(UNUSED void **state)
{
    static const struct timed_run slower[] = { { 1, 10 }, { 4, 12 } };
    static const struct timed_run superlinear[] = { { 1, 10 }, { 4, 2 } };
    static const struct timed_run same_cores[] = { { 4, 10 }, { 4, 2 } };
    struct scaling scaling;

    assert_true(efficiency_fit(slower, 2, &scaling) && scaling.serial_fraction == 1);
    assert_true(efficiency_fit(superlinear, 2, &scaling) && scaling.serial_fraction == 0);
    assert_false(efficiency_fit(same_cores, 2, &scaling));
    assert_false(efficiency_fit(NULL, 0, &scaling));
}

static void only_steps_that_overlap_add_up_their_memory(UNUSED void **state)
{
    Pb__StepInfo script = { .start_ms = 1000, .end_ms = 9000, .peak_memory_kib = 1 };
    Pb__StepInfo first = { .start_ms = 2000, .end_ms = 4000, .peak_memory_kib = 50 };
    Pb__StepInfo second = { .start_ms = 4000, .end_ms = 8000, .peak_memory_kib = 40 };
    Pb__StepInfo beside = { .start_ms = 5000, .end_ms = 6000, .peak_memory_kib = 30 };
    Pb__StepInfo *steps[] = { &script, &first, &second, &beside };

    assert_int_equal(efficiency_peak_memory_kib(steps, 3), 51);
    assert_int_equal(efficiency_peak_memory_kib(steps, 4), 71);
    assert_float_equal(efficiency_span_s(steps, 4), 8, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fit_finds_the_serial_fraction_without_a_run_on_one_core),
        cmocka_unit_test(the_fraction_stays_between_none_and_all),
        cmocka_unit_test(only_steps_that_overlap_add_up_their_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
