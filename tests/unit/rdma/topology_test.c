#include "base/strbuf.h"
#include "base/xalloc.h"
#include "config/cluster.h"
#include "proto/wire.h"
#include "rdma/rate.h"
#include "rdma/topology/faults.h"
#include "rdma/topology/listing.h"
#include "rdma/topology/opensm.h"
#include "rdma/topology/uplinks.h"
#include "tests/unit/test.h"

/* An EDR leaf with a bad cable, and an older FDR leaf, under an EDR spine. */
static const char ports[] = "SW 1 1 0x01 4x EDR - CA 11 1 0x11 ( 'new' - 'n1 mlx5_1' )\n"
                            "SW 1 2 0x01 4x EDR - CA 12 1 0x12 ( 'new' - 'unnamed' )\n"
                            "SW 1 3 0x01 4x QDR - CA 13 1 0x13 ( 'new' - 'n3.site HCA-1' )\n"
                            "SW 2 1 0x02 4x FDR - CA 14 1 0x14 ( 'old' - 'n1 mlx5_0' )\n"
                            "SW 2 2 0x02 4x FDR - CA 15 1 0x15 ( 'old' - 'other' )\n"
                            "SW 2 3 0x02 4x ???                   'old'\n"
                            "SW 3 1 0x03 4x EDR - SW 1 7 0x01 ( 'spine' - 'new' )\n"
                            "SW 3 2 0x03 4x EDR - SW 1 8 0x01 ( 'spine' - 'new' )\n"
                            "SW 3 3 0x03 4x FDR - SW 2 7 0x02 ( 'spine' - 'old' )\n"
                            "SW 3 4 0x03 4x FDR - SW 2 8 0x02 ( 'spine' - 'old' )\n";

static const char site[] =
    "version: 1\n"
    "networks:\n"
    "  mgmt: {subnet: 10.0.0.0/16, head: 10.0.0.1, boot: true}\n"
    "  open: {subnet: 10.1.0.0/16, type: infiniband, pkey: 0x8001, mtu: 4092}\n"
    "  closed: {subnet: 10.2.0.0/16, type: infiniband, pkey: 0x8002, service_level: 3}\n"
    "nodes:\n"
    "  n[1,3-4]:\n"
    "    interfaces:\n"
    "      eth0: {network: mgmt, address: 10.0.1.1}\n"
    "      ib0: {network: open, address: 10.1.1.1}\n"
    "  n2:\n"
    "    interfaces:\n"
    "      eth0: {network: mgmt, address: 10.0.2.1}\n"
    "      ib0: {network: closed, address: 10.2.2.1, guid: '0x0000000000000012'}\n";

static int read_text(const char *text, Pb__IbSubnet **out, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);

    return subnet_read_listing(copy, out, err);
}

static struct cluster *parse_site(void)
{
    struct cluster *cluster = NULL;
    struct error err;

    if (cluster_parse("site", site, strlen(site), &cluster, &err) < 0)
        fail_msg("%s", err.cause);
    return cluster;
}

static void effective_rates_leave_out_the_line_code(UNUSED void **state)
{
    static const struct {
        unsigned width;
        const char *speed;
        double gbps;
    } rows[] = {
        { 1, "SDR", 2 },   { 4, "SDR", 8 },    { 4, "DDR", 16 },    { 4, "QDR", 32 },
        { 12, "QDR", 96 }, { 4, "FDR10", 40 }, { 4, "FDR", 54.55 }, { 4, "EDR", 100 },
        { 2, "HDR", 100 }, { 4, "HDR", 200 },  { 4, "NDR", 400 },   { 4, "???", 0 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        assert_float_equal(ib_rate_gbps(rows[i].width, rows[i].speed), rows[i].gbps, 0.01);
}

static void a_link_is_slow_beside_its_own_switchs_others(UNUSED void **state)
{
    AUTO_MESSAGE Pb__IbSubnet *all = NULL;
    struct error err;

    assert_int_equal(read_text(ports, &all, &err), 0);

    AUTO_SUBNET struct subnet subnet = subnet_open(all);

    subnet_mark_slow(&subnet);
    assert_int_equal(all->n_links, 9);
    for (size_t i = 0; i < all->n_links; i++)
        assert_int_equal(all->links[i]->usual_width, all->links[i]->b->device == 0x13 ? 4 : 0);
}

static void nodes_are_found_by_guid_or_description(UNUSED void **state)
{
    AUTO_CLUSTER struct cluster *cluster = parse_site();
    AUTO_MESSAGE Pb__IbSubnet *all = NULL;
    struct error err;

    assert_int_equal(read_text(ports, &all, &err), 0);

    AUTO_SUBNET struct subnet subnet = subnet_open(all);
    AUTO_FREE const Pb__IbLink **uplinks = subnet_find_uplinks(&subnet, cluster);

    assert_int_equal(uplinks[0]->b->device, 0x14);
    assert_int_equal(uplinks[1]->b->device, 0x12);
    assert_int_equal(uplinks[2]->b->device, 0x13);
    assert_null(uplinks[3]);
}

static void a_bad_listing_is_refused_with_the_cause(UNUSED void **state)
{
    static const char *const rows[][2] = {
        { "", "no switch and no adapter" },
        { "# fine\nhello\n", "line 2" },
        { "[1] \"S-01\"[2]\n", "line 1" },
        { "Switch 999 \"S-01\"\n", "line 1" },
        { "Switch 8 \"S-01\" # \"a\"\n[1] \"H-02\"[1](2) # \"b\" lid 2 4xEDR\n", "cut short" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        Pb__IbSubnet *all = NULL;
        struct error err = { 0 };

        if (read_text(rows[i][0], &all, &err) != -EINVAL || !strstr(err.cause, rows[i][1]))
            fail_msg("row %zu gave '%s'", i, err.cause);
    }
}

static void a_partition_is_closed_only_if_every_port_is_known(UNUSED void **state)
{
    AUTO_CLUSTER struct cluster *cluster = parse_site();
    AUTO_STRBUF struct strbuf text = { 0 };

    opensm_partitions(cluster, &text);
    opensm_qos_policy(cluster, &text);
    assert_non_null(strstr(text.data, "open=0x0001, ipoib, mtu=5, sl=0 : SELF=full, ALL=full;"));
    assert_non_null(strstr(text.data, "closed=0x0002, ipoib, mtu=4, sl=3 : SELF=full,\n"
                                      "    0x0000000000000012=full;"));
    assert_non_null(strstr(text.data, "Default=0x7fff"));
    assert_non_null(strstr(text.data, "any, pkey 0x0002 : 3\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(effective_rates_leave_out_the_line_code),
        cmocka_unit_test(a_link_is_slow_beside_its_own_switchs_others),
        cmocka_unit_test(nodes_are_found_by_guid_or_description),
        cmocka_unit_test(a_bad_listing_is_refused_with_the_cause),
        cmocka_unit_test(a_partition_is_closed_only_if_every_port_is_known),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
