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

/* The head of a kept folder also holds what earlier labs imported, and keeps its nodes on that. */
static void review(const struct lab *lab, const json_t *listing, struct strlist *kernelless)
{
    for (size_t i = 0; i < json_array_size(listing); i++) {
        const json_t *image = json_array_get(listing, i);
        const char *name = json_string_value(json_object_get(image, "name")) ?: "";
        const char *nodes = json_string_value(json_object_get(image, "nodes"));

        if (!lab->vms && is_empty(json_string_value(json_object_get(image, "kernel"))))
            strlist_add(kernelless, name);
        if (lab_image_source(lab, name) && !is_empty(nodes) && image != find_newest(listing, name))
            lab_say(
                "warning: the kept state holds %s to %s@%lld; a new --dir gives them the newest",
                nodes, name, json_integer_value(json_object_get(image, "version")));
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
    review(lab, after, kernelless);
    return 0;
}
