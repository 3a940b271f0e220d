#include "agent/boot/stages.h"

#include "agent/boot/hardware.h"
#include "agent/boot/mounts.h"
#include "base/site.h"

const char *boot_root(const struct boot *boot)
{
    return boot->agent->host_root ? "/" : SITE_AGENT_DIR "/root";
}

static int mount_file_systems(struct boot *boot, struct error *err)
{
    return mounts_apply(boot_root(boot), boot->setup->mounts, boot->setup->n_mounts,
                        SITE_AGENT_DIR "/mounted", err);
}

static int survey_hardware(struct boot *boot, struct error *err)
{
    message_free(take_ptr(&boot->hardware));
    if (hardware_survey("/", 0, &boot->hardware, err) < 0)
        return error_result(err);
    if (boot->agent->gpus)
        boot->hardware->gpus = boot->agent->gpus;
    return 0;
}

static const struct boot_stage stages[] = {
    { "mounts", 0, mount_file_systems },
    { "hardware", 0, survey_hardware },
};

const struct boot_stage *boot_next_stage(const struct boot *boot)
{
    unsigned has = (boot->agent->host_root ? 0 : STAGE_NEEDS_IMAGE) |
                   (boot->agent->owns_machine ? STAGE_NEEDS_MACHINE : 0);

    for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
        if (!(stages[i].needs & ~has) && !timeline_done(&boot->timeline, stages[i].name))
            return &stages[i];
    }
    return NULL;
}
