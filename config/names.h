/* The names of the nodes, in the format of /etc/hosts. */
#pragma once

struct cluster;
struct strbuf;

/* Appends NODE for each boot address, and NODE.NETWORK for every address of either IP version. */
void names_of_nodes(const struct cluster *cluster, struct strbuf *out);

/* Appends NAME.NETWORK for each of the head's addresses. */
void names_of_head(const struct cluster *cluster, const char *name, struct strbuf *out);
