/* What the tests of config/ share. */
#pragma once
#include "config/cluster.h"
#include "tests/unit/test.h"

/* Takes lines 1 and 2 of a file. */
#define PREAMBLE                                                                                   \
    "version: 1\n"                                                                                 \
    "networks: {mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}}\n"
#define ETH0(address) "interfaces: {eth0: {network: mgmt, address: " address "}}"

static inline struct cluster *parse_sample(const char *text)
{
    struct cluster *cluster = NULL;
    struct error err = { 0 };

    assert_ok(cluster_parse("c.yaml", text, strlen(text), &cluster, &err), &err);
    return cluster;
}

static inline void assert_list(const struct strlist *list, const char *expected)
{
    AUTO_FREE char *joined = strlist_join(list, "|");

    assert_string_equal(joined, expected);
}
