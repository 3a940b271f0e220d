#include "netfabric/ethernet.h"
#include "tests/unit/sandbox.h"
#include "tests/unit/test.h"

#define FIRST "02:00:00:00:00:0a"
#define SECOND "02:00:00:00:00:0b"

/* Two cards with a cable between them. */
static void add_cards(void)
{
    sandbox_needs_root();
    sandbox_shell("ip link add eth0 address " FIRST " type veth peer name eth1 address " SECOND);
}

static void cards_swap_names_and_take_their_settings_twice_over(void **state UNUSED)
{
    const struct ethernet_plan plans[] = { { "eth0", SECOND, 0x0a010005, 16, 9000 },
                                           { "eth1", FIRST, 0, 0, 0 } };
    struct error err;

    add_cards();
    for (size_t i = 0; i < 2 * ARRAY_SIZE(plans); i++) {
        assert_ok(ethernet_configure(&plans[i % 2], &err), &err);
        assert_ok(ethernet_add_route("eth0", 0x0a090000, 24, 0x0a0100fe, &err), &err);
        assert_ok(ethernet_add_route("eth0", 0, 0, 0x0a010001, &err), &err);
    }
    assert_ok(ethernet_wait_for_link("eth0", 30000, &err), &err);

    const char *shown = sandbox_shell("ip address show eth0; ip route");

    assert_contains(shown, SECOND);
    assert_contains(shown, "mtu 9000");
    assert_contains(shown, "inet 10.1.0.5/16 brd 10.1.255.255");
    assert_contains(shown, "default via 10.1.0.1 dev eth0");
    assert_contains(shown, "10.9.0.0/24 via 10.1.0.254 dev eth0");
    assert_contains(sandbox_shell("ip link show eth1"), FIRST);
}

static void each_failure_names_its_cause(void **state UNUSED)
{
    static const struct {
        struct ethernet_plan plan;
        const char *reason;
    } cases[] = {
        { { .name = "eth5", .mac = "02:00:00:00:00:0c" }, "eth1 " SECOND },
        { { .name = "eth5", .mac = "" }, "no card has this name" },
        { { .name = "eth0", .mac = SECOND }, "is in use" },
        { { .name = "eth0", .mac = FIRST, .mtu = 70000 }, "MTU of 70000" },
    };
    struct error err;

    add_cards();
    assert_ok(ethernet_configure(&(struct ethernet_plan){ .name = "eth0" }, &err), &err);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_true(ethernet_configure(&cases[i].plan, &err) < 0);
        assert_contains(err.cause, cases[i].reason);
    }
    assert_true(ethernet_add_route("eth0", 0, 0, 0x0a010001, &err) < 0);
    assert_contains(err.cause, "through 10.1.0.1");
    assert_int_equal(ethernet_wait_for_link("eth1", 0, &err), -ETIMEDOUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandbox_test(cards_swap_names_and_take_their_settings_twice_over),
        sandbox_test(each_failure_names_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
