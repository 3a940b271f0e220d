/* A batch script and its #SBATCH lines. */
#pragma once

struct error;
struct options;
struct strbuf;

/*
 * Checks that `script` is one, and adds its directives to `options`. It removes a byte-order mark
 * and DOS line ends in place, and warns of those and of directives that do not count.
 */
int directives_read(struct strbuf *script, const char *name, struct options *options,
                    struct error *err);
