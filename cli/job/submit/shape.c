#include "cli/job/submit/shape.h"

static bool typed_any(const struct options *options, const char *const *names)
{
    while (*names && !options_typed(options, *names))
        names++;
    return *names;
}

#define TYPED(...) typed_any(options, (const char *const[]){ __VA_ARGS__, NULL })

static void drop_inherited_amounts(Pb__Resources *resources, const struct options *options)
{
    if (!TYPED("mem", "mem-per-cpu", "mem-per-gpu")) {
        resources->memory_kind = PB__RESOURCES__MEMORY_KIND__MEMORY_DEFAULT;
        resources->memory_mib = 0;
    }
    if (!TYPED("gpus"))
        resources->gpus = 0;
    if (!TYPED("gpus-per-node", "gres"))
        resources->gpus_per_node = 0;
    if (!TYPED("ntasks-per-gpu"))
        resources->ntasks_per_gpu = 0;
    if (!TYPED("cpus-per-gpu"))
        resources->cpus_per_gpu = 0;
}

void shape_fit_nodes(Pb__Resources *resources, const struct options *options)
{
    if (!resources->ntasks || resources->max_nodes <= resources->ntasks)
        return;
    if (TYPED("nodes") && resources->min_nodes > resources->ntasks)
        options_warn("can't run %u processes on %u nodes, setting nnodes to %u", resources->ntasks,
                     resources->min_nodes, resources->ntasks);
    resources->min_nodes = MIN(resources->min_nodes, resources->ntasks);
    resources->max_nodes = resources->ntasks;
}

void shape_step(Pb__Resources *resources, const struct options *options)
{
    bool typed_nodes = TYPED("nodes"), typed_list = TYPED("nodelist", "nodefile");
    bool typed_tasks = TYPED("ntasks"), typed_density = TYPED("ntasks-per-node");

    drop_inherited_amounts(resources, options);
    if (!typed_nodes &&
        (typed_list || TYPED("exclude", "relative") || (typed_tasks && typed_density)))
        resources->min_nodes = resources->max_nodes = 0;
    if (typed_tasks && !typed_density)
        resources->ntasks_per_node = 0;
    if (!typed_tasks &&
        (typed_density || ((typed_nodes || typed_list) && resources->ntasks_per_node)))
        resources->ntasks = 0;
    shape_fit_nodes(resources, options);
}
