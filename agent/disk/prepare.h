/* Finds or makes the partition for each of a node's `disks`. */
#pragma once
#include "base/strlist.h"
#include "proto/services.pb-c.h"

struct error;

/*
 * Appends a line for each entry, in order: "keep DEVICE", or "format DEVICE" if it is still to get
 * its file system. No disk is written to unless all can be used. `root` is as for disks_survey().
 */
int disks_prepare(const char *root, Pb__DiskSetup *const *setups, size_t count,
                  struct strlist *lines, struct error *err);
