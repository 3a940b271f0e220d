/* Whether the node still has what it booted with. The head compares that with the profile. */
#include "agent/boot/hardware.h"

#include "agent/health/checks.h"
#include "base/units.h"

#include <sys/sysinfo.h>

#define MEMORY_TOLERANCE_PERCENT 5

static int check_hardware(const struct health_context *context, struct error *err)
{
    const Pb__Hardware *before = context->hardware;
    AUTO_MESSAGE Pb__Hardware *now = NULL;
    struct sysinfo system;

    /* A synthetic machine loses nothing. */
    if (!before->usable_memory_mib || sysinfo(&system) < 0)
        return 0;

    uint64_t usable = (uint64_t)system.totalram * system.mem_unit;

    if (usable / MIB * 100 < before->usable_memory_mib * (100 - MEMORY_TOLERANCE_PERCENT))
        return error_set(err, ENODEV, "%s of usable memory, but it booted with %s",
                         units_size(usable).text, units_size(before->usable_memory_mib * MIB).text);
    /* A survey is costly on a large machine, so only when threads have gone. */
    if ((uint32_t)get_nprocs() >= before->cores * before->threads_per_core)
        return 0;
    if (hardware_survey("/", 0, &now, err) < 0)
        return error_result(err);
    if (now->cores < before->cores)
        return error_set(err, ENODEV, "%u core%s, but it booted with %u", now->cores,
                         plural(now->cores), before->cores);
    return 0;
}

const struct health_check health_hardware_check = {
    .name = "hardware",
    .every_s = 60,
    .timeout_s = 60,
    .run = check_hardware,
};
