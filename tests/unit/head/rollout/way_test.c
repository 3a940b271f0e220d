#include "head/rollout/way.h"
#include "tests/unit/test.h"

#include "base/xalloc.h"
#include "config/cluster.h"

static char *fingerprint_of(const char *network_keys, const char *node_keys)
{
    AUTO_FREE char *text =
        xasprintf("version: 1\ncluster: c\n"
                  "networks: {mgmt: {subnet: 10.1.0.0/16, boot: true, %s}}\n"
                  "nodes:\n  n1: {interfaces: {eth0: {network: mgmt, address: 10.1.1.1}}, %s}\n",
                  *network_keys ? network_keys : "head: 10.1.0.1", node_keys);
    AUTO_CLUSTER struct cluster *cluster = NULL;
    struct error err;

    assert_ok(cluster_parse("c.yaml", text, strlen(text), &cluster, &err), &err);
    return node_boot_fingerprint(&cluster->nodes[0]);
}

#define HOME(options) "mounts: {/home: {source: '10.1.0.1:/h', type: nfs4, options: " options "}}"
#define DISK(serial) "disks: {/scratch: {match: {serial: " serial "}, filesystem: xfs}}"

static void each_change_takes_the_cheapest_safe_way(UNUSED void **state)
{
    static const struct {
        const char *before, *after, *network_after;
        Pb__MoveWay booted, started_by_hand;
        const char *why;
    } rows[] = {
        { "", "features: [a]", "", WAY(NONE), WAY(NONE), "" },
        { "", "image: other", "", WAY(IN_PLACE), WAY(IN_PLACE), "" },
        { "", HOME("rw"), "", WAY(IN_PLACE), WAY(IN_PLACE), "the mounts changed" },
        { HOME("rw"), HOME("ro"), "", WAY(WHEN_IDLE), WAY(WHEN_IDLE), "the mounts changed" },
        { HOME("rw"), "", "", WAY(WHEN_IDLE), WAY(WHEN_IDLE), "the mounts changed" },
        { "sysctl: {a.b: 1}", "sysctl: {a.b: 2}", "", WAY(IN_PLACE), WAY(IN_PLACE),
          "the sysctls changed" },
        { "sysctl: {a.b: 1}", "sysctl: {a.bc: 1}", "", WAY(KEXEC), WAY(IN_PLACE),
          "the sysctls changed" },
        { "modules: {load: [a]}", "modules: {load: [b, a]}", "", WAY(IN_PLACE), WAY(IN_PLACE),
          "the modules changed" },
        { "modules: {load: [a, b]}", "modules: {load: [a]}", "", WAY(KEXEC), WAY(IN_PLACE),
          "the modules changed" },
        { "", "modules: {options: {a: b=1}}", "", WAY(KEXEC), WAY(IN_PLACE),
          "the modules' settings changed" },
        { "", DISK("A"), "", WAY(IN_PLACE), WAY(IN_PLACE), "the disks changed" },
        { DISK("A"), DISK("B"), "", WAY(KEXEC), WAY(IN_PLACE), "the disks changed" },
        { "", "kernel_args: [quiet], " HOME("rw"), "", WAY(KEXEC), WAY(IN_PLACE),
          "the kernel's arguments changed; the mounts changed" },
        { "", "", "head: 10.1.0.1, dns: [10.1.0.1]", WAY(IN_PLACE), WAY(IN_PLACE),
          "the name servers changed" },
        { "", "", "head: 10.1.0.1, mtu: 9000", WAY(WHEN_IDLE), WAY(IN_PLACE),
          "the networks changed" },
        { "", "", "head: 10.1.0.2", WAY(FIRMWARE), WAY(IN_PLACE), "the head's address changed" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *running = fingerprint_of("", rows[i].before);
        AUTO_FREE char *wanted = fingerprint_of(rows[i].network_after, rows[i].after);
        AUTO_STRLIST struct strlist why = { 0 };
        Pb__MoveWay booted = way_for_setup(&(struct way_question){ running, wanted, true }, &why);
        Pb__MoveWay by_hand = way_for_setup(&(struct way_question){ running, wanted, false }, &why);
        AUTO_FREE char *text = strlist_join(&why, "; ");

        if (booted != rows[i].booted || by_hand != rows[i].started_by_hand ||
            !streq(text, rows[i].why))
            fail_msg("row %zu gave ways %d and %d: %s", i, booted, by_hand, text);
    }
}

static void a_setting_with_no_rule_takes_a_reboot(UNUSED void **state)
{
    AUTO_STRLIST struct strlist why = { 0 };

    assert_int_equal(way_for_setup(&(struct way_question){ "image a", "image a\nnew", true }, &why),
                     WAY(KEXEC));
    assert_string_equal(why.items[0], "the setting 'new' changed");
}

static void a_mount_above_another_waits_for_an_idle_node(UNUSED void **state)
{
    const struct way_question above = { "mount /a/b\tx", "mount /a\ty\nmount /a/b\tx", true };
    const struct way_question below = { "mount /a\ty", "mount /a\ty\nmount /a/b\tx", true };
    AUTO_STRLIST struct strlist why = { 0 };

    assert_int_equal(way_for_setup(&above, &why), WAY(WHEN_IDLE));
    assert_int_equal(way_for_setup(&below, &why), WAY(IN_PLACE));
}

static void a_fingerprint_gives_back_its_kernel_arguments(UNUSED void **state)
{
    AUTO_FREE char *fingerprint = fingerprint_of("", "kernel_args: [quiet, 'a=b,c']");
    AUTO_STRLIST struct strlist args = { 0 };

    way_kernel_args(fingerprint, &args);
    assert_int_equal(args.count, 2);
    assert_string_equal(args.items[1], "a=b,c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_change_takes_the_cheapest_safe_way),
        cmocka_unit_test(a_setting_with_no_rule_takes_a_reboot),
        cmocka_unit_test(a_mount_above_another_waits_for_an_idle_node),
        cmocka_unit_test(a_fingerprint_gives_back_its_kernel_arguments),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
