#include "gpu/locate.h"

#include "base/util.h"

#include <hwloc.h>

/* The cores below one object have consecutive logical indexes. */
static void find_near_cores(hwloc_topology_t machine, hwloc_obj_t device, Pb__Gpu *gpu)
{
    hwloc_obj_t above = hwloc_get_non_io_ancestor_obj(machine, device);
    int depth = hwloc_get_type_or_below_depth(machine, HWLOC_OBJ_CORE);
    hwloc_obj_t first = hwloc_get_obj_inside_cpuset_by_depth(machine, above->cpuset, depth, 0);

    if (hwloc_bitmap_weight(above->nodeset) == 1)
        gpu->numa_node = hwloc_bitmap_first(above->nodeset);
    if (!first)
        return;
    gpu->first_core = first->logical_index;
    gpu->n_cores = hwloc_get_nbobjs_inside_cpuset_by_depth(machine, above->cpuset, depth);
}

static uint32_t shared_ancestors(hwloc_obj_t a, hwloc_obj_t b)
{
    uint32_t count = 0;

    for (; a; a = a->parent) {
        for (hwloc_obj_t above = b; above; above = above->parent)
            count += above == a;
    }
    return count;
}

void gpu_locate(Pb__GpuInventory *inventory)
{
    hwloc_obj_t previous = NULL;
    hwloc_topology_t machine;

    for (size_t i = 0; i < inventory->n_gpus; i++)
        inventory->gpus[i]->numa_node = -1;
    if (!inventory->n_gpus || hwloc_topology_init(&machine) < 0)
        return;
    /* Without OS devices, for which hwloc's plugins would load the vendors' libraries. */
    hwloc_topology_set_type_filter(machine, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(machine, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);

    bool loaded = hwloc_topology_load(machine) == 0;

    for (size_t i = 0; loaded && i < inventory->n_gpus; i++) {
        Pb__Gpu *gpu = inventory->gpus[i];
        hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(machine, gpu->bus_id);

        if (device)
            find_near_cores(machine, device, gpu);
        gpu->shared_depth = shared_ancestors(previous, device);
        previous = device;
    }
    hwloc_topology_destroy(machine);
}
