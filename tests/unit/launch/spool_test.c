#include "base/fs.h"
#include "base/xalloc.h"
#include "launch/spool.h"
#include "tests/unit/test.h"

static int make_folder(void **state)
{
    *state = mkdtemp(xstrdup("/tmp/drover-spool-XXXXXX"));
    return *state ? 0 : -1;
}

static int remove_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    struct error err;

    return spool_remove(folder, &err) < 0 || fs_exists(folder) ? -1 : 0;
}

static void a_step_is_listed_while_it_runs_and_then_has_a_result(void **state)
{
    Pb__StepResult written = PB__STEP_RESULT__INIT;
    AUTO_MESSAGE Pb__StepResult *read = NULL;
    AUTO_FREE uint32_t *steps = NULL;
    struct spool_name name = spool_step_name(7);
    struct error err;

    assert_int_equal(spool_read(*state, name.text, written.base.descriptor, &read, &err), -ENOENT);
    assert_ok(spool_write(*state, name.text, NULL, &err), &err);
    assert_ok(spool_write(*state, "step-8.new-Ab12Cd", NULL, &err), &err);
    assert_int_equal(spool_read(*state, name.text, written.base.descriptor, &read, &err), -ENODATA);
    assert_int_equal(spool_list_steps(*state, &steps), 1);
    assert_int_equal(steps[0], 7);

    written.step = 7;
    assert_ok(spool_write(*state, name.text, &written.base, &err), &err);
    assert_ok(spool_read(*state, name.text, written.base.descriptor, &read, &err), &err);
    assert_int_equal(read->step, 7);
}

static void only_one_shepherd_is_first_and_its_keepers_hold_the_lock(void **state)
{
    struct error err;
    bool first;
    int shepherd = spool_claim(*state, &first, &err), keeper = dup(shepherd);

    assert_true(first);
    assert_true(spool_lock(shepherd));
    close(shepherd);

    AUTO_CLOSE int successor = spool_claim(*state, &first, &err);

    assert_false(first);
    assert_false(spool_lock(successor));
    close(keeper);
    assert_true(spool_lock(successor));
}

static void the_files_of_layout_1_stay_readable(void **state)
{
    static const char launch[] = "\x0a\x06\x0a\x04\x08\x0c\x10\x01\x12\x02n1\x1a\x01/";
    static const char result[] = "\x0a\x02\x08\x0c\x12\x02\x08\x03\x28\x01";
    AUTO_MESSAGE Pb__ShepherdSetup *setup = NULL;
    AUTO_MESSAGE Pb__JobResult *job = NULL;
    struct error err;

    assert_ok(fs_replace(spool_path(*state, "launch").text, launch, strlen(launch), 0600, 0, &err),
              &err);
    assert_ok(fs_replace(spool_path(*state, "result").text, result, strlen(result), 0600, 0, &err),
              &err);
    assert_ok(spool_read(*state, SPOOL_LAUNCH, &pb__shepherd_setup__descriptor, &setup, &err),
              &err);
    assert_ok(spool_read(*state, SPOOL_RESULT, &pb__job_result__descriptor, &job, &err), &err);

    struct spool_name name = spool_attempt_name(setup->launch->attempt);

    assert_string_equal(name.text, "12.1");
    assert_string_equal(setup->node, "n1");
    assert_string_equal(setup->root, "/");
    assert_int_equal(job->attempt->job, 12);
    assert_int_equal(job->batch->exit_code, 3);
    assert_true(job->started);
}

#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_step_is_listed_while_it_runs_and_then_has_a_result),
        FOLDER_TEST(only_one_shepherd_is_first_and_its_keepers_hold_the_lock),
        FOLDER_TEST(the_files_of_layout_1_stay_readable),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
