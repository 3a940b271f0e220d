/* Every fuzz target, on its starting inputs and on a fixed set of small changes to each. */
#include "base/xalloc.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/test.h"

#include <stdio.h>

#define CHANGES 24

static void replay(const struct fuzz_target *target, const uint8_t *input, size_t size)
{
    static unsigned short state[3] = { 1, 2, 3 };

    fuzz_run(target, input, size);
    for (int i = 0; i < CHANGES && size > 0; i++) {
        AUTO_FREE uint8_t *changed = xmemdup(input, size);
        const size_t at = nrand48(state) % size;

        changed[at] = i % 2 ? input[nrand48(state) % size] : nrand48(state);
        fuzz_run(target, changed, i % 3 ? size : at);
    }
}

static void takes_its_seeds(void **state)
{
    assert_true(fuzz_each_seed(*state, replay) > 0);
}

int main(void)
{
    AUTO_FREE struct CMUnitTest *tests = NULL;
    size_t count = 0;

    /* Parsers warn there. The sanitizers write to the descriptor itself, and are still heard. */
    stderr = fopen("/dev/null", "we");
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        *ARRAY_PUSH(tests, count) = (struct CMUnitTest){ .name = target->name,
                                                         .test_func = takes_its_seeds,
                                                         .initial_state = (void *)target };
    }
    return _cmocka_run_group_tests("fuzz seeds", tests, count, NULL, NULL);
}
