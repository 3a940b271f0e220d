/* `drover status`: the cluster on one screen. */
#include "base/colour.h"
#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "cli/drover/commands.h"
#include "cli/drover/node_info.h"
#include "proto/query.pb-c.h"

#include <inttypes.h>

static json_t *count_nodes(const Pb__NodePage *page)
{
    size_t drained = 0, stale = 0;
    json_t *counts = json_pack("{s:I}", "total", (json_int_t)page->n_nodes);

    for (const char *const *state = node_info_states; *state; state++) {
        json_int_t count = 0;

        for (size_t i = 0; i < page->n_nodes; i++)
            count += streq(page->nodes[i]->state, *state);
        json_object_set_new(counts, *state, json_integer(count));
    }
    for (size_t i = 0; i < page->n_nodes; i++) {
        drained += page->nodes[i]->drained;
        stale += page->nodes[i]->stale;
    }
    json_object_set_new(counts, "drained", json_integer((json_int_t)drained));
    json_object_set_new(counts, "stale", json_integer((json_int_t)stale));
    return counts;
}

static void print_json(const Pb__Status *status, const Pb__NodePage *nodes)
{
    json_print(json_pack(
        "{s:o, s:s, s:I, s:s, s:o, s:{s:I, s:I}, s:o}", "cluster", json_text(status->cluster),
        "release", status->release, "revision", (json_int_t)status->revision, "ca_fingerprint",
        status->ca_fingerprint, "nodes", count_nodes(nodes), "jobs", "running",
        (json_int_t)status->jobs_running, "pending", (json_int_t)status->jobs_pending, "problems",
        json_text_array(status->problems, status->n_problems)));
}

static void print_counts(const Pb__NodePage *nodes)
{
    json_t *counts = count_nodes(nodes), *count;
    const char *key, *separator = ": ";

    printf("Nodes    %zu", nodes->n_nodes);
    json_object_del(counts, "total");
    json_object_foreach (counts, key, count) {
        if (json_integer_value(count)) {
            printf("%s%s%lld %s%s", separator, colour_code(node_info_colour(key)),
                   json_integer_value(count), key, colour_code(COLOUR_PLAIN));
            separator = ", ";
        }
    }
    putchar('\n');
    json_decref(counts);
}

static void print_partitions(const Pb__ClusterView *view)
{
    AUTO_TABLE struct table table = table_new("PARTITION\tCORES\tNODES");

    for (size_t i = 0; i < view->n_partitions; i++) {
        const Pb__PartitionInfo *partition = view->partitions[i];

        table_add(&table, "%s%s", partition->name, partition->is_default ? " (default)" : "");
        table_add(&table, "%.0u", partition->cores);
        table_add(&table, "%s", partition->nodelist);
    }
    if (view->n_partitions) {
        putchar('\n');
        table_print(&table);
    }
}

static void print_problems(const Pb__Status *status, const Pb__NodePage *nodes)
{
    Pb__NodePage troubled = PB__NODE_PAGE__INIT;

    for (size_t i = 0; i < nodes->n_nodes; i++) {
        Pb__NodeInfo *node = nodes->nodes[i];

        if (!streq(node->state, "ready") || node->drained || node->stale)
            *ARRAY_PUSH(troubled.nodes, troubled.n_nodes) = node;
    }
    if (status->n_problems || troubled.n_nodes)
        printf("\n%sNeeds attention%s\n", colour_code(COLOUR_BOLD), colour_code(COLOUR_PLAIN));
    for (size_t i = 0; i < status->n_problems; i++)
        printf("  %s%s%s\n", colour_code(COLOUR_RED), text_printable(status->problems[i]),
               colour_code(COLOUR_PLAIN));
    node_info_print_groups(stdout, &troubled);
    free(troubled.nodes);
}

static int show_status(const struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    AUTO_MESSAGE Pb__Status *status = NULL;
    AUTO_MESSAGE Pb__NodePage *nodes = NULL;
    AUTO_MESSAGE Pb__ClusterView *view = NULL;
    Pb__StatusGet get_status = PB__STATUS_GET__INIT;
    Pb__ClusterGet get_view = PB__CLUSTER_GET__INIT;

    if (client_call(&client, &get_status.base, &pb__status__descriptor, &status, err) < 0 ||
        node_info_fetch(&client, NULL, &nodes, err) < 0)
        return error_result(err);
    if (command_flag(call, "json")) {
        print_json(status, nodes);
        return 0;
    }

    int result = client_call(&client, &get_view.base, &pb__cluster_view__descriptor, &view, err);

    /* A head that was just restored says nothing of jobs yet, and its problems say why. */
    if (result < 0 && !(result == -ENOTCONN && status->n_problems))
        return result;
    if (status->revision)
        printf("Cluster  %s, configuration revision %" PRIu64 "\n", status->cluster,
               status->revision);
    else
        puts("Cluster  has no configuration yet; start with 'drover config init'");
    print_counts(nodes);
    printf("Jobs     %" PRIu64 " running, %" PRIu64 " pending\n", status->jobs_running,
           status->jobs_pending);
    if (view)
        print_partitions(view);
    print_problems(status, nodes);
    return 0;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the cluster on one screen",
    .example = "drover status",
    .options = COMMAND_OPTIONS(COMMAND_OPTION_JSON),
    .run = show_status,
};
