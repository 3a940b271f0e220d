/* A machine's GPUs for `drover node show` and `drover-agent probe`. Both accept NULL. */
#pragma once
#include "base/json.h"
#include "proto/gpu.pb-c.h"

/* Adds its keys to the description of the hardware. */
void gpu_inventory_json(const Pb__GpuInventory *inventory, json_t *hardware);
void gpu_inventory_print(const Pb__GpuInventory *inventory);
