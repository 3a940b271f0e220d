/* Does what iPXE does, from a running kernel: fetches a node's boot script and the files in it. */
#pragma once
#include "base/strlist.h"

struct boot_identity;
struct error;

struct kexec_script {
    char *kernel_url, *arguments;
    struct strlist initrd_urls;
};

#define AUTO_KEXEC_SCRIPT AUTO(kexec_script_free)

/* A script that refuses the boot is -EPERM, with what it would show as the cause. */
int kexec_parse_script(const char *text, struct kexec_script *script, struct error *err);
void kexec_script_free(struct kexec_script *script);

/* Blocks. After it, reboot(RB_KEXEC) starts the kernel that the head has for this node. */
int kexec_load_from_head(const struct boot_identity *identity, struct error *err);
