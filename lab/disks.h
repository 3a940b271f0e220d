/* A VM's disks: sparse files in DIR/disks, which it keeps from one boot to the next. */
#pragma once
#include "lab/stand_in.h"

/* Makes each entry of `disks` match a disk that disks_attach() will give the VM. */
void stand_in_disks(struct stand_in *s);

/* Appends QEMU's options, and makes the files that are missing. In the lab's folder. */
int disks_attach(const struct node_config *node, struct strlist *argv, struct error *err);
