#include "cli/drover/node_health.h"

#include "base/error.h"
#include "base/table.h"
#include "base/units.h"
#include "cli/drover/node_info.h"

#include <time.h>

static const char *check_state(const Pb__CheckResult *check)
{
    if (check->state == PB__CHECK_RESULT__STATE__PASSED)
        return "passed";
    return check->state == PB__CHECK_RESULT__STATE__FAILED ? "failed" : "pending";
}

json_t *node_checks_json(const Pb__Health *health)
{
    json_t *array = json_array();

    for (size_t i = 0; health && i < health->n_checks; i++) {
        const Pb__CheckResult *check = health->checks[i];

        json_array_append_new(array, json_pack("{s:o, s:b, s:s, s:b, s:I, s:I, s:o}", "name",
                                               json_text(check->name), "built_in", !check->command,
                                               "state", check_state(check), "flapping",
                                               check->flapping, "since", (json_int_t)check->since,
                                               "every_s", (json_int_t)check->every_s,
                                               "last_failure", json_text_or_null(check->detail)));
    }
    return array;
}

void node_checks_print(const Pb__Health *health)
{
    AUTO_TABLE struct table table = table_new("CHECK\tEVERY\tSTATE\tFOR\tLAST FAILURE");

    if (!health || !health->n_checks)
        return;
    for (size_t i = 0; i < health->n_checks; i++) {
        const Pb__CheckResult *check = health->checks[i];

        table_add(&table, "%s", check->name);
        table_add(&table, "%s", check->every_s ? units_duration(check->every_s).text : "");
        table_add(&table, "%s%s", check_state(check), check->flapping ? ",flapping" : "");
        table_add(&table, "%s", units_duration(MAX(time(NULL) - check->since, 0)).text);
        table_add(&table, "%s", check->detail);
    }
    putchar('\n');
    table_print(&table);
}

static int check(const struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    AUTO_MESSAGE Pb__NodePage *page = NULL;
    Pb__NodeCheck request = PB__NODE_CHECK__INIT;
    size_t not_ready = 0;

    request.nodes = call->argv[0];
    request.forget = command_flag(call, "release");
    if (client_call(&client, &request.base, &pb__ok__descriptor, NULL, err) < 0 ||
        node_info_fetch(&client, call->argv[0], &page, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < page->n_nodes; i++)
        not_ready += !streq(page->nodes[i]->state, "ready");
    node_info_print_groups(stdout, page);
    fflush(stdout);
    if (!not_ready)
        return 0;
    error_set(err, EIO, "%zu node%s not ready", not_ready, not_ready == 1 ? " is" : "s are");
    return error_hint(err, "'drover node show NODE' lists a node's checks");
}

const struct command node_check_command = {
    .name = "check",
    .usage = "NODES",
    .summary = "Run the nodes' health checks now, and fail unless all are ready",
    .example = "drover node check --release @gpu",
    .options = COMMAND_OPTIONS(
        { "release", NULL, "first forget flapping and past GPU errors; drains stay", 0 }),
    .min_args = 1,
    .max_args = 1,
    .run = check,
};
