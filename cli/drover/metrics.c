/* `drover metrics`: Prometheus's text format. No series is per node or job, so there are few. */
#include "base/error.h"
#include "base/map.h"
#include "base/xalloc.h"
#include "cli/drover/commands.h"
#include "cli/drover/node_info.h"
#include "cli/job/common/query.h"

#include <stdio.h>

static void family(const char *name, const char *help)
{
    printf("# HELP drover_%s %s\n# TYPE drover_%s gauge\n", name, help, name);
}

/* `label` may be NULL. */
static void sample(const char *name, const char *label, const char *text, double value)
{
    printf("drover_%s", name);
    if (label) {
        printf("{%s=\"", label);
        for (const char *c = text; *c; c++)
            printf("%s%c", strchr("\\\"", *c) ? "\\" : "", *c < ' ' ? '?' : *c);
        fputs("\"}", stdout);
    }
    printf(" %.15g\n", value);
}

static void single(const char *name, const char *help, double value)
{
    family(name, help);
    sample(name, NULL, NULL, value);
}

struct tally {
    char *key;
    double amounts[4];
};

static double *tally_for(struct map *tallies, const char *key)
{
    struct tally *tally = map_get(tallies, key);

    if (!tally) {
        tally = xcalloc(1, sizeof(*tally));
        tally->key = xstrdup(key);
        map_put(tallies, key, tally);
    }
    return tally->amounts;
}

static void free_tally(void *tally)
{
    free(((struct tally *)tally)->key);
    free(tally);
}

static void print_tallies(const struct map *tallies, size_t which, const char *name,
                          const char *label, const char *help)
{
    const struct tally *tally;

    family(name, help);
    for (struct map_cursor at = map_start(tallies); (tally = map_next(&at));)
        sample(name, label, tally->key, tally->amounts[which]);
}

static void print_nodes(const Pb__NodePage *page)
{
    struct map states = { 0 }, images = { 0 };
    double drained = 0, stale = 0;

    for (const char *const *state = node_info_states; *state; state++)
        tally_for(&states, *state);
    for (size_t i = 0; i < page->n_nodes; i++) {
        const Pb__NodeInfo *node = page->nodes[i];

        tally_for(&states, node->state)[0]++;
        drained += node->drained;
        stale += node->stale;
        if (node->image && node->image->version) {
            AUTO_FREE char *image = xasprintf("%s@%u", node->image->name, node->image->version);

            tally_for(&images, image)[0]++;
        }
    }
    print_tallies(&states, 0, "nodes", "state", "Nodes in each state.");
    print_tallies(&images, 0, "image_nodes", "image", "Nodes on each version of an image.");
    single("drained_nodes", "Nodes that an admin has drained.", drained);
    single("stale_nodes", "Nodes that lack a change of the configuration.", stale);
    map_free(&states, free_tally);
    map_free(&images, free_tally);
}

static void print_partitions(const Pb__ClusterView *view)
{
    struct map partitions = { 0 };

    for (size_t i = 0; i < view->n_nodes; i++) {
        const Pb__ComputeNode *node = view->nodes[i];

        for (size_t j = 0; j < node->n_partitions; j++) {
            double *amounts = tally_for(&partitions, node->partitions[j]);

            amounts[0] += node->cores;
            amounts[1] += node->allocated_cores;
            amounts[2] += node->gpus;
            amounts[3] += node->allocated_gpus;
        }
    }
    print_tallies(&partitions, 0, "partition_cores", "partition", "Cores of its nodes.");
    print_tallies(&partitions, 1, "partition_allocated_cores", "partition",
                  "Cores that jobs hold.");
    print_tallies(&partitions, 2, "partition_gpus", "partition", "GPUs of its nodes.");
    print_tallies(&partitions, 3, "partition_allocated_gpus", "partition", "GPUs that jobs hold.");
    map_free(&partitions, free_tally);
}

static void print_accounts(const Pb__UsageReport *report)
{
    family("account_used_service_units", "What the account has used in this period.");
    for (size_t i = 0; i < report->n_accounts; i++)
        sample("account_used_service_units", "account", report->accounts[i]->account,
               report->accounts[i]->used_su);
    family("account_quota_service_units", "What the account may use in a period.");
    for (size_t i = 0; i < report->n_accounts; i++) {
        if (report->accounts[i]->has_quota)
            sample("account_quota_service_units", "account", report->accounts[i]->account,
                   report->accounts[i]->quota_su);
    }
}

static int print_metrics(UNUSED const struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    AUTO_MESSAGE Pb__Status *status = NULL;
    AUTO_MESSAGE Pb__NodePage *nodes = NULL;
    AUTO_MESSAGE Pb__ClusterView *view = NULL;
    AUTO_MESSAGE Pb__UsageReport *usage = NULL;
    const Pb__StatusGet get_status = PB__STATUS_GET__INIT;

    if (client_call(&client, &get_status.base, &pb__status__descriptor, &status, err) < 0 ||
        node_info_fetch(&client, NULL, &nodes, err) < 0 || query_cluster(true, &view, err) < 0 ||
        query_usage(&usage, err) < 0)
        return error_result(err);
    family("build_info", "The head's release.");
    sample("build_info", "release", status->release, 1);
    single("configuration_revision", "The revision in force.", (double)status->revision);
    single("problems", "Problems that 'drover status' lists for the head.",
           (double)status->n_problems);
    family("jobs", "Jobs that have not ended, counting each task of an array.");
    sample("jobs", "state", "running", (double)status->jobs_running);
    sample("jobs", "state", "pending", (double)status->jobs_pending);
    print_nodes(nodes);
    print_partitions(view);
    print_accounts(usage);
    return 0;
}

const struct command metrics_command = {
    .name = "metrics",
    .summary = "Print the cluster's figures in Prometheus's text format, as /metrics serves them",
    .example = "drover metrics",
    .run = print_metrics,
};
