#include "cli/job/common/argument.h"

#include "base/strbuf.h"
#include "base/xalloc.h"
#include "cli/job/common/moment.h"
#include "tests/unit/test.h"

#include <signal.h>
#include <time.h>

#define BAD (-99)

static void time_limits_are_read_in_every_form_and_rounded_up(UNUSED void **state)
{
    static const struct {
        const char *text;
        int64_t minutes;
    } cases[] = {
        { "5", 5 },
        { "90:00", 90 },
        { "0:01", 1 },
        { "1:2:3", 63 },
        { "2-3", 3060 },
        { "2-3:04", 3064 },
        { "2-3:04:05", 3065 },
        { "1-", 1440 },
        { "0:99:99", 101 },
        { "0", -1 },
        { "-1", -1 },
        { "Infinite", -1 },
        { "", BAD },
        { "1:2:3:4", BAD },
        { "1-2-3", BAD },
        { "1:2-3", BAD },
        { "1h", BAD },
        { "5:", BAD },
        { "1-:30", BAD },
        { "1.5", BAD },
        { "-5", BAD },
        { "999999999-0", BAD },
        { "99999999999999999999", BAD },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error err = { 0 };
        int64_t seconds = 0, minutes = cases[i].minutes;

        if (argument_time_limit(cases[i].text, &seconds, &err) < 0)
            seconds = BAD;
        if (seconds != (minutes < 0 ? minutes : minutes * 60))
            fail_msg("'%s' gave %jd", cases[i].text, (intmax_t)seconds);
    }
}

static void memory_is_rounded_up_to_mebibytes(UNUSED void **state)
{
    static const struct {
        const char *text;
        int64_t mib;
    } cases[] = { { "100", 100 },   { "1K", 1 },       { "1.5G", 1536 },
                  { "4GiB", 4096 }, { "40gb", 40960 }, { "0", 0 },
                  { "-1", BAD },    { "4X", BAD },     { "", BAD } };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error err = { 0 };
        uint64_t mib = 0;
        int64_t got = argument_memory(cases[i].text, &mib, &err) < 0 ? BAD : (int64_t)mib;

        if (got != cases[i].mib)
            fail_msg("'%s' gave %jd", cases[i].text, (intmax_t)got);
    }
}

static void ranges_and_signals_are_checked(UNUSED void **state)
{
    struct error err = { 0 };
    uint32_t min = 0, max = 0, number = 0;

    assert_ok(argument_range("2-1k", &min, &max, &err), &err);
    assert_true(min == 2 && max == 1024);
    assert_true(argument_range("4-2", &min, &max, &err) < 0);
    assert_true(argument_range("0", &min, &max, &err) < 0);
    assert_true(argument_range("-1", &min, &max, &err) < 0);
    assert_true(argument_range("4096m", &min, &max, &err) < 0);
    assert_ok(argument_signal("sigusr1", &number, &err), &err);
    assert_int_equal(number, SIGUSR1);
    assert_true(argument_signal("65", &number, &err) < 0);
    assert_true(argument_signal("SIG", &number, &err) < 0);
}

static void job_ids_keep_their_brackets_and_lose_a_throttle(UNUSED void **state)
{
    static const char *const bad[] = { "abc", "0", "12_", "12_[1", "12.", "12x", "-3" };
    AUTO_STRLIST struct strlist ids = { 0 };
    struct error err = { 0 };

    assert_ok(argument_job_ids("12,13_[1,4-6%2] 14_2.0,15.batch", true, &ids, &err), &err);

    AUTO_FREE char *joined = strlist_join(&ids, " ");

    assert_string_equal(joined, "12 13_[1,4-6] 14_2.0 15.batch");
    assert_true(argument_job_ids("12.0", false, &ids, &err) < 0);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        if (argument_job_ids(bad[i], true, &ids, &err) == 0)
            fail_msg("'%s' was taken", bad[i]);
    }
}

static void moments_are_completed_forwards_or_backwards(UNUSED void **state)
{
    static const struct {
        const char *text;
        enum moment_direction direction;
        const char *moment;
    } cases[] = {
        { "now", MOMENT_AHEAD, "2030-06-15T13:00:00" },
        { "now+90", MOMENT_AHEAD, "2030-06-15T13:01:30" },
        { "now+1hour", MOMENT_AHEAD, "2030-06-15T14:00:00" },
        { "now-2weeks", MOMENT_BACK, "2030-06-01T13:00:00" },
        { "16:00", MOMENT_AHEAD, "2030-06-15T16:00:00" },
        { "4:30PM", MOMENT_AHEAD, "2030-06-15T16:30:00" },
        { "noon", MOMENT_AHEAD, "2030-06-16T12:00:00" },
        { "noon", MOMENT_BACK, "2030-06-15T12:00:00" },
        { "midnight", MOMENT_AHEAD, "2030-06-16T00:00:00" },
        { "today", MOMENT_BACK, "2030-06-15T00:00:00" },
        { "tomorrow", MOMENT_AHEAD, "2030-06-16T00:00:00" },
        { "teatime tomorrow", MOMENT_AHEAD, "2030-06-16T16:00:00" },
        { "01/20", MOMENT_AHEAD, "2031-01-20T00:00:00" },
        { "1224", MOMENT_BACK, "2029-12-24T00:00:00" },
        { "122431", MOMENT_AHEAD, "2031-12-24T00:00:00" },
        { "12.24.31-08:15", MOMENT_AHEAD, "2031-12-24T08:15:00" },
        { "2031-01-20T12:34:56", MOMENT_AHEAD, "2031-01-20T12:34:56" },
        { "2031-02-30", MOMENT_AHEAD, "" },
        { "25:00", MOMENT_AHEAD, "" },
        { "now+1year", MOMENT_AHEAD, "" },
        { "nope", MOMENT_AHEAD, "" },
        { "", MOMENT_AHEAD, "" },
    };
    struct tm now = { .tm_year = 130, .tm_mon = 5, .tm_mday = 15, .tm_hour = 13, .tm_isdst = -1 };

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    unsetenv("SLURM_TIME_FORMAT");
    tzset();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_STRBUF struct strbuf text = { 0 };
        struct error err = { 0 };
        int64_t moment = 0;

        if (moment_parse(cases[i].text, mktime(&now), cases[i].direction, &moment, &err) == 0)
            moment_format(moment, &text);
        if (!streq(strbuf_text(&text), cases[i].moment))
            fail_msg("'%s' gave '%s'", cases[i].text, strbuf_text(&text));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_limits_are_read_in_every_form_and_rounded_up),
        cmocka_unit_test(memory_is_rounded_up_to_mebibytes),
        cmocka_unit_test(ranges_and_signals_are_checked),
        cmocka_unit_test(job_ids_keep_their_brackets_and_lose_a_throttle),
        cmocka_unit_test(moments_are_completed_forwards_or_backwards),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
