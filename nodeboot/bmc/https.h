/* JSON over HTTPS to one BMC, with Redfish's errors put into words. */
#pragma once
#include "nodeboot/bmc/bmc.h"

#include <jansson.h>

struct https *https_new(const Pb__BmcCall *call);

/*
 * `path` starts with "/". A NULL `body` is a GET, whose answer the caller releases. A PATCH names
 * the ETag of the last GET.
 */
int https_request(struct https *https, const char *method, const char *path, const json_t *body,
                  json_t **answer, struct error *err);
