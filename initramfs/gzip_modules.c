#include "initramfs/gzip_modules.h"

#include "base/strbuf.h"
#include "base/units.h"

#include <errno.h>
#include <libkmod.h>
#include <sys/syscall.h>
#include <zlib.h>

#define MAX_MODULE_SIZE (512 * MIB)

/* libkmod passes its callback nothing of ours. */
static _Thread_local struct {
    unsigned n_inserted;
    int failure;
} pass;

int gzip_module_read(const char *path, struct strbuf *out)
{
    gzFile file = gzopen(path, "rbe");
    char buffer[32768];
    int size;

    if (!file)
        return -errno;
    while ((size = gzread(file, buffer, sizeof(buffer))) > 0 && out->length < MAX_MODULE_SIZE)
        strbuf_add(out, buffer, size);
    return gzclose(file) != Z_OK || size != 0 ? -ENOEXEC : 0;
}

static void insert_if_gzip(struct kmod_module *module, bool by_command, const char *options)
{
    const char *path = kmod_module_get_path(module);
    AUTO_STRBUF struct strbuf elf = { 0 };

    if (by_command || pass.failure || !path || !ends_with(path, ".gz"))
        return;
    pass.failure = gzip_module_read(path, &elf);
    if (pass.failure)
        return;
    if (syscall(SYS_init_module, elf.data, elf.length, options ?: "") == 0)
        pass.n_inserted++;
    else if (errno != EEXIST)
        pass.failure = -errno;
}

int gzip_module_probe(struct kmod_module *module, unsigned flags, const char *options,
                      int (*run_install)(struct kmod_module *module, const char *command,
                                         void *arg),
                      void *arg)
{
    for (;;) {
        int result =
            kmod_module_probe_insert_module(module, flags, options, run_install, arg, NULL);

        if (result >= 0)
            return result;
        /* A dry run names what is still to be loaded, in order and with its options. */
        pass.n_inserted = pass.failure = 0;
        kmod_module_probe_insert_module(module, flags | KMOD_PROBE_DRY_RUN, options, NULL, NULL,
                                        insert_if_gzip);
        if (!pass.n_inserted)
            return pass.failure ?: result;
    }
}
