#include "lab/images.h"

#include "base/xalloc.h"
#include "lab/drover.h"

/* Those that --image names, and those of the nodes to start. */
static void list_needed(const struct lab *lab, struct strlist *names)
{
    for (size_t i = 0; i < lab->images.count; i++)
        strlist_add_owned(names,
                          xstrndup(lab->images.items[i], strcspn(lab->images.items[i], "=")));
    for (size_t i = 0; i < lab->started.count; i++) {
        const struct node_config *node = &lab->cluster->nodes[lab->started.indexes[i]];

        if (!lab_uses_host_root(lab, node) && !strlist_contains(names, node->image))
            strlist_add(names, node->image);
    }
}

int images_fill_cache(const struct lab *lab, struct error *err)
{
    AUTO_STRLIST struct strlist names = { 0 };

    list_needed(lab, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (lab_image_source(lab, names.items[i]))
            continue;
        if (drover_run(SPAWN_ARGV("image", "build", CLUSTER_DEFAULT_IMAGE, "--cache-only"), err) <
            0)
            return error_set(err, err->code, "cannot build the default image");
        break;
    }
    return 0;
}

/* The newest version of that image in a listing, or NULL. */
static const json_t *find_newest(const json_t *listing, const char *name)
{
    const json_t *newest = NULL;

    for (size_t i = 0; i < json_array_size(listing); i++) {
        const json_t *image = json_array_get(listing, i);

        if (streq(json_string_value(json_object_get(image, "name")) ?: "", name) &&
            json_integer_value(json_object_get(image, "version")) >
                json_integer_value(json_object_get(newest, "version")))
            newest = image;
    }
    return newest;
}

static int supply(const struct lab *lab, const char *name, const json_t *held, struct error *err)
{
    const char *source = lab_image_source(lab, name);
    int result = 0;

    if (source)
        result = drover_run(SPAWN_ARGV("image", "import", "--", name, source), err);
    else if (!find_newest(held, name))
        result = drover_run(SPAWN_ARGV("image", "build", name), err);
    return result < 0 ? error_set(err, -result, "cannot give the head the image '%s'", name) : 0;
}

static void list_kernelless(const struct lab *lab, const json_t *listing,
                            struct strlist *kernelless)
{
    for (size_t i = 0; i < json_array_size(listing) && !lab->vms; i++) {
        const json_t *image = json_array_get(listing, i);

        if (is_empty(json_string_value(json_object_get(image, "kernel"))))
            strlist_add(kernelless, json_string_value(json_object_get(image, "name")) ?: "");
    }
}

int images_supply(const struct lab *lab, struct strlist *kernelless, struct error *err)
{
    AUTO_STRLIST struct strlist names = { 0 };
    json_auto_t *before = NULL, *after = NULL;

    list_needed(lab, &names);
    if (drover_query(SPAWN_ARGV("image", "list", "--json"), &before, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < names.count; i++) {
        if (supply(lab, names.items[i], before, err) < 0)
            return error_result(err);
    }
    if (drover_query(SPAWN_ARGV("image", "list", "--json"), &after, err) < 0)
        return error_result(err);
    list_kernelless(lab, after, kernelless);
    return 0;
}

/* Whether an earlier lab in this folder has left the node another version than that. */
static bool is_behind(const json_t *node, const char *name, const json_t *newest)
{
    const char *has = json_string_value(json_object_get(node, "image")) ?: "";
    AUTO_FREE char *wanted =
        xasprintf("%s@%lld", name, json_integer_value(json_object_get(newest, "version")));

    return !streq(has, wanted);
}

int images_move_nodes(const struct lab *lab, struct error *err)
{
    AUTO_SELECTION struct node_selection behind = { 0 };
    json_auto_t *images = NULL, *nodes = NULL;

    if (!lab->images.count)
        return 0;
    if (drover_query(SPAWN_ARGV("image", "list", "--json"), &images, err) < 0 ||
        drover_query(SPAWN_ARGV("node", "list", "--json"), &nodes, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < lab->cluster->n_nodes; i++) {
        const char *name = lab->cluster->nodes[i].image;

        if (lab_image_source(lab, name) &&
            is_behind(json_array_get(nodes, i), name, find_newest(images, name)))
            *ARRAY_PUSH(behind.indexes, behind.count) = i;
    }

    AUTO_FREE char *names = cluster_fold_nodes(lab->cluster, behind.indexes, behind.count);

    if (behind.count && drover_run_quietly(SPAWN_ARGV("reimage", "--at-boot", names), err) < 0)
        return error_prefix(err, "cannot give %s what --image names", names);
    return 0;
}
