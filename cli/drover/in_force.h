/* The configuration that the head has in force. */
#pragma once

struct cluster;
struct error;

int cluster_in_force(struct cluster **out, struct error *err);
