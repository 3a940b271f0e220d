/* The node's cores as a plain table, so that no job pays for loading hwloc. */
#pragma once
#include "proto/spool.pb-c.h"

#include <hwloc.h>

struct error;

/* The caller frees both results with message_free. */
Pb__Topology *topology_describe(hwloc_topology_t machine);
int topology_of_this_node(Pb__Topology **out, struct error *err);
