/* Text with {{node.name}} and the like in it. docs/services.md lists the names. */
#pragma once
#include "config/cluster.h"

struct strbuf;

/*
 * Appends the text, filled in for the node. The cause of a failure starts with "line N: ". With
 * `secret`, it quotes none of the text.
 */
int template_render(const struct cluster *cluster, const struct node_config *node, const char *text,
                    size_t size, bool secret, struct strbuf *out, struct error *err);
