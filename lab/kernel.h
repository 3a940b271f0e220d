/* A node's kernel, fetched from the head as iPXE would. These need the lab's network namespace. */
#pragma once
#include "lab/lab.h"
#include "nodeboot/kexec.h"

#define QEMU_PROGRAM "qemu-system-x86_64"
#define QEMU_BARE_OPTIONS "-nodefaults", "-no-user-config", "-display", "none"

/* Fails with -EPERM and the head's reason if it refuses the node, and otherwise may pass later. */
int boot_script_fetch(const struct lab *lab, const struct node_config *node,
                      struct kexec_script *script, struct error *err);

struct boot_download {
    char *kernel, *initrd; /* paths */
    char *arguments;
};

#define AUTO_BOOT_DOWNLOAD AUTO(boot_download_free)

/* Writes STEM.kernel, and all initrds as STEM.initrd. Fails as boot_script_fetch() does. */
int kernel_download(const struct lab *lab, const struct node_config *node, const char *stem,
                    struct boot_download *files, struct error *err);
void boot_download_free(struct boot_download *files);

/*
 * The path of an unpacked copy in the cache, which the caller frees, or NULL if QEMU could not boot
 * one. An emulated kernel takes 4 s to unpack itself.
 */
char *kernel_unpack(const char *path);

/* Whether Linux runs under KVM: in some VMs /dev/kvm exists, but guests hang. Cached per boot. */
bool kernel_runs_under_kvm(const struct lab *lab, const struct node_config *node);
