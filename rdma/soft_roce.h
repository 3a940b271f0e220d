/* Soft-RoCE: RDMA over any Ethernet card, done by the kernel's rdma_rxe. */
#pragma once
#include "base/strlist.h"

struct error;

/*
 * Gives each of these interfaces a device, rxe0 and so on, unless it has one, and removes the
 * Soft-RoCE devices of all others. None may be a VLAN, which gets its GIDs from its parent's
 * device.
 */
int soft_roce_apply(const char *sysfs, const struct strlist *interfaces, struct error *err);
