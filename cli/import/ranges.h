/* Turns entries for ranges of nodes into entries for single ones, and back. */
#pragma once
#include <jansson.h>

struct cluster;

/* Adds to `nodes` an entry for each node of the range, with its own addresses spelled out. */
void ranges_unfold(const struct cluster *cluster, const char *range, json_t *entry, json_t *nodes);

/* Adds to `ranges` an entry for each set of nodes that differ only in their addresses. */
void ranges_fold(json_t *nodes, json_t *ranges);
