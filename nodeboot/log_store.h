/*
 * One node's logs, in a folder of its own. N.log has the newest lines of the boot N boots ago, and
 * N.old those before them. Every call blocks.
 */
#pragma once
#include "base/units.h"

struct error;
struct strbuf;

#define LOG_STORE_BOOTS 4
#define LOG_STORE_FILE_SIZE (256 * KIB)
#define LOG_STORE_MAX_APPEND (64 * KIB)

/* A new `boot_id` starts a new boot. Control codes become '?'. */
int log_store_append(const char *dir, const char *boot_id, const char *text, size_t size,
                     struct error *err);
/* `last_lines` is 0 for all. Fails with -ENOENT if nothing is kept of that boot. */
int log_store_read(const char *dir, unsigned boots_ago, unsigned last_lines, struct strbuf *out,
                   struct error *err);
void log_store_remove(const char *dir);
