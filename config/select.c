/* Reads the NODES of a command or a partition. */
#include "base/hostlist.h"
#include "base/xalloc.h"
#include "config/resolve.h"

static int select_profile(const struct cluster *cluster, const char *name, bool *chosen,
                          struct error *err)
{
    if (!map_get(&cluster->store->profiles, name)) {
        error_record(err, ENOENT, "unknown profile '%s'", name);
        return hint_at_name(cluster_section(cluster, "profiles"), name, "", err);
    }
    for (size_t i = 0; i < cluster->n_nodes; i++)
        chosen[i] |= strlist_contains(&cluster->nodes[i].profiles, name);
    return 0;
}

static int select_partition(const struct cluster *cluster, const char *name, bool *chosen,
                            struct error *err)
{
    const struct partition_config *partition = cluster_find_partition(cluster, name);
    const struct value *section = cluster_section(cluster, "partitions");

    if (!partition) {
        error_record(err, ENOENT, "unknown partition '%s'", name);
        if (value_get(section, name))
            return error_hint(err, "a partition can only refer to one above it");
        return hint_at_name(section, name, "write @PARTITION, @profile:NAME or @all", err);
    }
    for (size_t i = 0; i < partition->n_nodes; i++)
        chosen[partition->nodes[i]] = true;
    return 0;
}

static int select_node(const struct cluster *cluster, const char *name, bool *chosen,
                       struct error *err)
{
    const struct node_config *node = cluster_find_node(cluster, name);

    if (node) {
        chosen[node->index] = true;
        return 0;
    }
    error_record(err, ENOENT, "unknown node '%s'", name);
    if (cluster_find_partition(cluster, name))
        return error_hint(err, "write @%s for the nodes of that partition", name);

    AUTO_SELECTION struct node_selection all = { 0 };
    struct error unused;

    if (cluster_select(cluster, "@all", &all, &unused) < 0 || all.count == 0)
        return error_hint(err, "the configuration has no nodes");

    AUTO_FREE char *names = cluster_fold_nodes(cluster, all.indexes, all.count);

    return error_hint(err, "the nodes are %s", names);
}

static int select_word(const struct cluster *cluster, const char *word, bool *chosen,
                       struct error *err)
{
    const char *profile = starts_with(word, "@profile:");

    if (streq(word, "@all")) {
        memset(chosen, true, cluster->n_nodes);
        return 0;
    }
    if (profile)
        return select_profile(cluster, profile, chosen, err);
    if (*word == '@')
        return select_partition(cluster, word + 1, chosen, err);
    return select_node(cluster, word, chosen, err);
}

int cluster_select(const struct cluster *cluster, const char *text, struct node_selection *out,
                   struct error *err)
{
    AUTO_STRLIST struct strlist words = { 0 };
    AUTO_FREE bool *chosen = xcalloc(cluster->n_nodes, sizeof(*chosen));
    struct node_selection selection = { 0 };

    if (hostlist_expand(text, &words, err) < 0)
        return error_result(err);
    if (words.count == 0) {
        error_record(err, EINVAL, "no node is named");
        return error_hint(err, "write a hostlist, @PARTITION, @profile:NAME or @all");
    }
    for (size_t i = 0; i < words.count; i++) {
        if (select_word(cluster, words.items[i], chosen, err) < 0)
            return error_result(err);
    }
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        if (chosen[i])
            *ARRAY_PUSH(selection.indexes, selection.count) = i;
    }
    *out = selection;
    return 0;
}

void node_selection_free(struct node_selection *selection)
{
    free(selection->indexes);
    *selection = (struct node_selection){ 0 };
}

char *cluster_fold_nodes(const struct cluster *cluster, const size_t *indexes, size_t count)
{
    AUTO_FREE char **names = xcalloc(count, sizeof(*names));

    for (size_t i = 0; i < count; i++)
        names[i] = (char *)cluster->nodes[indexes[i]].name;
    return hostlist_compress(names, count);
}
