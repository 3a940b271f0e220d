/* Modules named NAME.ko.gz, as Alpine's are. Debian's libkmod reads only xz and zstd. */
#pragma once
#include "base/util.h"

struct kmod_module;
struct strbuf;

/* Appends what the file unpacks to. Fails with a negative errno. */
int gzip_module_read(const char *path, struct strbuf *out);

/* As kmod_module_probe_insert_module, whatever the modules' compression. */
int gzip_module_probe(struct kmod_module *module, unsigned flags, const char *options,
                      int (*run_install)(struct kmod_module *module, const char *command,
                                         void *arg),
                      void *arg);
