/* A subnet as JSON, for `drover fabric scan` and the API. */
#pragma once
#include "base/json.h"
#include "rdma/topology/subnet.h"

/* An object with the arrays switches, adapters, routers, links and dead_links. */
json_t *subnet_to_json(const struct subnet *subnet);
