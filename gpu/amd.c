/* AMD's driver says everything in sysfs. ROCm needs /dev/kfd as well as a GPU's render node. */
#include "base/error.h"
#include "base/units.h"
#include "gpu/card.h"
#include "proto/fields.h"

#include <glob.h>
#include <inttypes.h>

static int provide_kfd(const struct gpu_host *host, struct error *err)
{
    AUTO_FREE char *numbers = gpu_read("%s/sys/class/kfd/kfd/dev", host->system_root);
    char *colon;
    uint32_t major = strtoul(numbers, &colon, 10);

    if (*colon != ':')
        return error_set(err, ENODEV, "this amdgpu has no compute part, /dev/kfd");
    return gpu_provide_file(host, "/dev/kfd", major, strtoul(colon + 1, NULL, 10),
                            GPU_ACCESS_FOR_ALL, err);
}

/* The properties that the compute driver lists for that render node, or NULL. */
static char *compute_properties(const struct gpu_host *host, const Pb__DeviceFile *render)
{
    AUTO_FREE char *pattern = xasprintf("%s/sys/class/kfd/kfd/topology/nodes/*", host->system_root);
    AUTO(globfree) glob_t found = { 0 };

    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; render && i < found.gl_pathc; i++) {
        AUTO_FREE char *properties = gpu_read("%s/properties", found.gl_pathv[i]);

        if (gpu_number_field(properties, "drm_render_minor", 0) == render->minor)
            return take_ptr(&properties);
    }
    return NULL;
}

static void describe(struct gpu_card *card, const char *properties)
{
    AUTO_FREE char *model = gpu_read("%s/product_name", card->dir);
    AUTO_FREE char *id = gpu_read("%s/unique_id", card->dir);
    AUTO_FREE char *memory = gpu_read("%s/mem_info_vram_total", card->dir);
    /* Two decimal digits for each part, of which the name has the last two in hex. */
    unsigned target = gpu_number_field(properties, "gfx_target_version", 0);

    if (*model)
        field_set_text(&card->gpu->model, model);
    if (*id)
        field_take_text(&card->gpu->uuid, xasprintf("GPU-%s", id));
    if (target)
        field_take_text(&card->gpu->compute_capability,
                        xasprintf("gfx%u%x%x", target / 10000, target / 100 % 100, target % 100));
    card->gpu->memory_mib = strtoull(memory, NULL, 10) / MIB;
}

void gpu_amd_set_up(struct gpu_cards *cards)
{
    for (size_t i = 0; i < cards->count; i++) {
        struct gpu_card *card = &cards->items[i];
        struct error err;

        if (card->vendor != GPU_AMD || !card->works)
            continue;

        AUTO_FREE char *properties = compute_properties(cards->host, gpu_render_file(card->gpu));

        if (provide_kfd(cards->host, &err) < 0)
            gpu_cards_complain(cards, card, "is not usable: %s", err.cause);
        else if (!properties)
            gpu_cards_complain(cards, card, "is not offered for computing by amdgpu");
        else
            describe(card, properties);
    }
}

int gpu_amd_check_memory(const struct gpu_host *host, const Pb__GpuInventory *inventory,
                         struct error *err)
{
    for (size_t i = 0; i < inventory->n_gpus; i++) {
        const char *bus_id = inventory->gpus[i]->bus_id;
        AUTO_FREE char *counts =
            gpu_read("%s/sys/bus/pci/devices/%s/ras/umc_err_count", host->system_root, bus_id);
        uint64_t errors = gpu_number_field(counts, "ue:", 0);

        if (errors)
            return error_set(err, EIO, "GPU %s has %" PRIu64 " uncorrected ECC error%s; reboot",
                             bus_id, errors, plural(errors));
    }
    return 0;
}
