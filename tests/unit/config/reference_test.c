#include "base/fs.h"
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "config/schema.h"
#include "tests/unit/test.h"

/* As `key`, or as the last part of `outer.key`. */
static bool is_described(const char *manual, const char *key)
{
    AUTO_FREE char *alone = xasprintf("`%s`", key), *nested = xasprintf(".%s`", key);

    return strstr(manual, alone) || strstr(manual, nested);
}

static size_t find_missing(const char *manual, const struct field *field, struct strbuf *missing)
{
    size_t count = field->name != NULL;

    if (field->name && !is_described(manual, field->name))
        strbuf_printf(missing, " %s", field->name);
    if (field->item)
        count += find_missing(manual, field->item, missing);
    for (const struct field *inner = field->fields; inner; inner = field_next(inner))
        count += find_missing(manual, inner, missing);
    return count;
}

static void the_reference_has_every_key(UNUSED void **state)
{
    /* The first leads to the others for the keys under `files`, `services`, `disks` and `power`. */
    static const char *const pages[] = { "docs/configuration.md", "docs/services.md",
                                         "docs/disks.md", "docs/provisioning.md" };
    AUTO_STRBUF struct strbuf manual = { 0 }, missing = { 0 };
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
        assert_ok(fs_read(pages[i], 1 << 20, &manual, &err), &err);
    assert_true(find_missing(manual.data, &(struct field){ .fields = cluster_fields }, &missing) >
                200);
    assert_string_equal(strbuf_text(&missing), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_reference_has_every_key) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
