/* Where each GPU is in the machine. */
#pragma once
#include "proto/gpu.pb-c.h"

/*
 * Sets the GPUs' NUMA nodes, near cores and shared depths from hwloc, which reads HWLOC_XMLFILE in
 * place of the machine if that is set. A GPU that it does not know is near no core.
 */
void gpu_locate(Pb__GpuInventory *inventory);
