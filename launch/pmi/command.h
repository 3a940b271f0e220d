/*
 * Commands of the PMI wire protocol, in both directions:
 *     version 1    cmd=put kvsname=x key=k value=v, and a newline
 *     version 2    the length in six characters, then cmd=kvs-put;key=k;value=v; with ;; for ;
 */
#pragma once
#include "base/strbuf.h"

#include <sys/types.h>

#define PMI_MAX_COMMAND (64u << 10)
#define PMI_MAX_FIELDS 16

struct pmi_command {
    size_t n_fields;
    struct pmi_field {
        const char *key, *value;
    } fields[PMI_MAX_FIELDS];
};

/*
 * Parses the first command in place. Returns how many bytes it took, 0 if more are needed, or
 * -EBADMSG.
 */
ssize_t pmi_command_parse(char *bytes, size_t size, int version, struct pmi_command *command);

const char *pmi_command_get(const struct pmi_command *command, const char *key); /* "" if absent */
void pmi_command_add(struct pmi_command *command, const char *key, const char *value);
void pmi_command_format(const struct pmi_command *command, int version, struct strbuf *out);
