/* What a Redfish service's JSON means. Any of it may be missing, or of another type. */
#pragma once
#include "nodeboot/bmc/bmc.h"

#include <jansson.h>

const char *redfish_reply_text(const json_t *object, const char *key); /* or NULL */

/* Gives the path of the call's system in that collection. The caller frees it. */
int redfish_reply_system(const Pb__BmcCall *call, const json_t *systems, char **out,
                         struct error *err);

/* Returns an enum bmc_state. */
int redfish_reply_state(const Pb__BmcCall *call, const json_t *system, struct error *err);

struct redfish_reset {
    const char *path, *type; /* borrowed */
};

/* Gives the order that switches the system. Returns 1, or 0 if that is not to be sent. */
int redfish_reply_reset(const Pb__BmcCall *call, const json_t *system, bool on,
                        struct redfish_reset *out, struct error *err);

/* Puts a refusal of the request for `path` into words. Always fails. */
int redfish_reply_explain(const Pb__BmcCall *call, long status, const char *path,
                          const json_t *answer, struct error *err);
