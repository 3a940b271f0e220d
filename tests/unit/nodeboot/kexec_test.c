#include "nodeboot/kexec.h"
#include "tests/unit/test.h"

#include "base/strbuf.h"
#include "nodeboot/ipxe.h"

static void a_boot_script_gives_its_kernel_arguments_and_archives(UNUSED void **state)
{
    AUTO_KEXEC_SCRIPT struct kexec_script script = { 0 };
    struct error err;

    assert_ok(kexec_parse_script("#!ipxe\r\nkernel http://h:1/a/vmlinuz x=1  quiet || goto again\n"
                                 "initrd --name one http://h:1/a/1\ninitrd http://h:1/a/2\nboot\n",
                                 &script, &err),
              &err);
    assert_string_equal(script.kernel_url, "http://h:1/a/vmlinuz");
    assert_string_equal(script.arguments, "x=1 quiet");
    assert_int_equal(script.initrd_urls.count, 2);
    assert_string_equal(script.initrd_urls.items[0], "http://h:1/a/1");
}

static void a_refusal_gives_its_reason(UNUSED void **state)
{
    AUTO_KEXEC_SCRIPT struct kexec_script script = { 0 };
    AUTO_STRBUF struct strbuf text = { 0 };
    struct error err;

    ipxe_refusal_script("the head has no image 'x'", &text);
    assert_int_equal(kexec_parse_script(text.data, &script, &err), -EPERM);
    assert_contains(err.cause, "the head has no image 'x'");
    assert_int_equal(kexec_parse_script("kernel\n", &script, &err), -EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_boot_script_gives_its_kernel_arguments_and_archives),
        cmocka_unit_test(a_refusal_gives_its_reason),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
