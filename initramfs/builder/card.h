/* Whether a kernel can drive the card that a node boots from. */
#pragma once
#include "initramfs/builder/drivers.h"

/*
 * Call it after drivers_add. True if no module claims the card, or the one that does is missing. A
 * driver that is built into the kernel cannot be seen, unless it is virtio's.
 */
bool card_lacks_driver(const struct kernel_files *kernel, uint32_t card);
