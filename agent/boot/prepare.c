/* The part of a boot that comes before the head can be reached. */
#include "agent/boot/boot.h"

#include "base/error.h"

int boot_prepare(struct agent *agent UNUSED, struct error *err)
{
    return error_set(err, ENOSYS, "this build cannot boot a machine");
}
