/* libFuzzer's entry. $FUZZ_TARGET names the target; without it, this lists them. */
#include "base/error.h"
#include "base/fs.h"
#include "base/xalloc.h"
#include "tests/fuzz/targets.h"

#include <stdio.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

static const struct fuzz_target *chosen;

static void add_to_corpus(UNUSED const struct fuzz_target *target, const uint8_t *input,
                          size_t size)
{
    static unsigned count;
    AUTO_FREE char *path = xasprintf("%s/seed-%u", getenv("FUZZ_CORPUS"), count++);
    struct error err;

    if (fs_replace(path, input, size, 0644, false, &err) < 0)
        exit(error_report("fuzz", &err));
}

int LLVMFuzzerInitialize(UNUSED const int *argc, UNUSED char ***argv)
{
    const char *name = getenv("FUZZ_TARGET");

    for (chosen = fuzz_targets; chosen->name && !(name && streq(chosen->name, name)); chosen++) {
        if (!name)
            puts(chosen->name);
    }
    if (!chosen->name)
        exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    if (getenv("FUZZ_CORPUS"))
        fuzz_each_seed(chosen, add_to_corpus);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    fuzz_run(chosen, input, size);
    return 0;
}
