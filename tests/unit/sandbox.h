/* A place where a test may mount things and set up interfaces without touching the machine. */
#pragma once

/* cmocka fixtures. The test runs in an empty folder; as root, in its own mounts and network too. */
int sandbox_setup(void **state);
int sandbox_teardown(void **state);
#define sandbox_test(test) cmocka_unit_test_setup_teardown(test, sandbox_setup, sandbox_teardown)

/* Skips the test, and says why, unless it runs as root. */
void sandbox_needs_root(void);

/* The absolute path of something in that folder. The last four results stay valid. */
const char *sandbox_path(const char *name);

/* Runs a script with sh -e there, and fails the test if it does. Its output is valid as above. */
const char *sandbox_shell(const char *script);
