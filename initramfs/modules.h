/* Loads kernel modules: from the node root once there is one, and until then from the initramfs. */
#pragma once
#include "base/util.h"

struct error;

/*
 * Loads what this name or alias stands for, with its dependencies, under the rules of modprobe.d.
 * An alias of a blacklisted module loads nothing. -ENOENT if the kernel knows no such thing.
 */
int modules_load(const char *name, struct error *err);
/* The same for a module that nobody has asked for by name: a blacklisted one is -EPERM. */
int modules_load_unless_blacklisted(const char *name, struct error *err);

/*
 * Loads the drivers of the devices whose modalias matches one of these shell patterns, each
 * "BUS:..." or "*", which end with NULL; and again for the devices that those bring. A device
 * without a driver is no failure. NVIDIA's GPUs are left out.
 */
int modules_load_drivers(const char *const *patterns, struct error *err);

extern const char *const modules_all_devices[];
