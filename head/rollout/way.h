/* The cheapest safe way to give a running node another set-up. */
#pragma once
#include "base/strlist.h"
#include "proto/rollout.pb-c.h"

#define WAY(name) PB__MOVE_WAY__WAY_##name

struct way_question {
    const char *running, *wanted; /* as node_boot_fingerprint() writes them */
    bool owns_machine;
};

/* Adds what has changed to `why`. KEXEC stands for any reboot. */
Pb__MoveWay way_for_setup(const struct way_question *question, struct strlist *why);

/* Appends the kernel arguments that a fingerprint holds. */
void way_kernel_args(const char *fingerprint, struct strlist *args);

static inline bool way_reboots(Pb__MoveWay way)
{
    return way == WAY(KEXEC) || way == WAY(FIRMWARE);
}
