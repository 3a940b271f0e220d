/* `drover fabric`: the networks between the nodes. */
#include "cli/drover/fabric.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "cli/drover/commands.h"
#include "cli/drover/in_force.h"
#include "config/cluster.h"
#include "config/names.h"

#include <stdio.h>

static int print_hosts(UNUSED const struct invocation *call, struct error *err)
{
    AUTO_CLUSTER struct cluster *cluster = NULL;
    AUTO_STRBUF struct strbuf text = { 0 };

    if (cluster_in_force(&cluster, err) < 0)
        return error_result(err);
    names_of_nodes(cluster, &text);
    fputs(strbuf_text(&text), stdout);
    return 0;
}

static const struct command fabric_hosts_command = {
    .name = "hosts",
    .summary = "Print every node's names and addresses, in the format of /etc/hosts",
    .example = "drover fabric hosts >> /etc/hosts",
    .run = print_hosts,
};

/* clang-format off */
const struct command fabric_command = {
    .name = "fabric",
    .summary = "Show and measure the networks between the nodes",
    .example = "drover fabric test @main",
    .subcommands = COMMAND_LIST(
        &fabric_show_command,
        &fabric_test_command,
        &fabric_scan_command,
        &fabric_opensm_command,
        &fabric_hosts_command
    ),
};
/* clang-format on */
