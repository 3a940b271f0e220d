/* `drover node`: list, wait, drain and resume. */
#include "base/clock.h"
#include "base/error.h"
#include "base/table.h"
#include "base/units.h"
#include "cli/drover/commands.h"
#include "cli/drover/node_health.h"
#include "cli/drover/node_info.h"

#define DEFAULT_TIMEOUT "600"
#define LONGEST_CALL_MS 30000 /* so that a restart of the head adds little to the timeout */

static void print_table(const Pb__NodePage *page)
{
    AUTO_TABLE struct table table =
        table_new("NAME\tSTATE\tIMAGE\tCORES\tMEMORY\tGPUS\tADDRESS\tREASON");

    for (size_t i = 0; i < page->n_nodes; i++) {
        const Pb__NodeInfo *node = page->nodes[i];
        AUTO_FREE char *state = node_info_state(node);
        AUTO_FREE char *image = node_info_image(node);
        AUTO_FREE char *reason = node_info_reason(node);

        table_add(&table, "%s", node->name);
        table_add(&table, "%s", state);
        table_add(&table, "%s", image);
        table_add(&table, "%.0u", node->cores);
        table_add(&table, "%s", node->memory_mib ? units_size(node->memory_mib * MIB).text : "");
        table_add(&table, "%.0u", node->gpus);
        table_add(&table, "%s", node->address);
        table_add(&table, "%s", reason);
    }
    table_print(&table);
}

static int list(const struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    AUTO_MESSAGE Pb__NodePage *page = NULL;

    if (node_info_fetch(&client, call->argv[0], &page, err) < 0)
        return error_result(err);
    if (!command_flag(call, "json")) {
        print_table(page);
        return 0;
    }

    json_t *array = json_array();

    for (size_t i = 0; i < page->n_nodes; i++)
        json_array_append_new(array, node_info_json(page->nodes[i]));
    json_print(array);
    return 0;
}

static int wait_until_ready(const struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    AUTO_MESSAGE Pb__NodePage *late = NULL;
    Pb__NodeWait request = PB__NODE_WAIT__INIT;
    const char *timeout = command_value(call, "timeout");
    int64_t seconds = 0;

    if (units_parse_duration(timeout ? timeout : DEFAULT_TIMEOUT, &seconds, err) < 0)
        return error_usage(err, "--timeout: %s", err->cause);
    client.deadline_ms = clock_steady_ms() + seconds * 1000;
    request.nodes = call->argv[0];
    do {
        int64_t left_ms = client.deadline_ms - clock_steady_ms();

        request.timeout_ms = MIN(MAX(left_ms, 0), LONGEST_CALL_MS);
        message_free(take_ptr(&late));
        if (client_call_patiently(&client, &request.base, &pb__node_page__descriptor, &late, err) <
            0)
            return error_result(err);
        if (!late->n_nodes)
            return 0;
    } while (clock_steady_ms() < client.deadline_ms);
    error_set(err, ETIMEDOUT, "%zu node%s not ready after %s", late->n_nodes,
              late->n_nodes == 1 ? " is" : "s are", units_duration(seconds).text);

    int status = error_report("drover", err);

    node_info_print_groups(stderr, late);
    return status;
}

static int drain_or_resume(const struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    Pb__NodeDrain request = PB__NODE_DRAIN__INIT;

    request.nodes = call->argv[0];
    request.reason = call->argv[1];
    request.resume = call->argc == 1;
    return client_call(&client, &request.base, &pb__ok__descriptor, NULL, err);
}

static const struct command list_command = {
    .name = "list",
    .usage = "[NODES]",
    .summary = "List nodes with their state and image",
    .example = "drover node list --json @main",
    .options = COMMAND_OPTIONS(COMMAND_OPTION_JSON),
    .max_args = 1,
    .run = list,
};

static const struct command wait_command = {
    .name = "wait",
    .usage = "NODES",
    .summary = "Return when the nodes are ready, or say where each is stuck",
    .example = "drover node wait --timeout 120 'n[1-4]'",
    .options = COMMAND_OPTIONS(
        { "timeout", "S", "give up after S seconds; " DEFAULT_TIMEOUT " by default", 0 }),
    .min_args = 1,
    .max_args = 1,
    .run = wait_until_ready,
};

static const struct command drain_command = {
    .name = "drain",
    .usage = "NODES REASON",
    .summary = "Start no more jobs on the nodes; those that run go on",
    .example = "drover node drain n7 'bad fan'",
    .min_args = 2,
    .max_args = 2,
    .run = drain_or_resume,
};

static const struct command resume_command = {
    .name = "resume",
    .usage = "NODES",
    .summary = "Let nodes take jobs again that are drained, or held for flapping",
    .example = "drover node resume n7",
    .min_args = 1,
    .max_args = 1,
    .run = drain_or_resume,
};

const struct command node_command = {
    .name = "node",
    .summary = "Look at nodes, give them machines, drain them, or get onto them\n"
               "NODES is a host list such as 'n[001-016],gpu1', @PARTITION, @profile:NAME or @all.",
    .example = "drover node list",
    .subcommands = COMMAND_LIST(&list_command, &node_show_command, &wait_command,
                                &node_check_command, &drain_command, &resume_command,
                                &node_reboot_command, &node_upgrade_command, &node_discover_command,
                                &node_assign_command, &node_forget_command, &node_machines_command,
                                &node_logs_command, &node_console_command, &node_shell_command),
};
