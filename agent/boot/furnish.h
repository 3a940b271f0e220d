/* The steps that make an image under its overlay into this node's root. */
#pragma once
#include "base/util.h"
#include "proto/node.pb-c.h"

struct agent;
struct error;

struct furnishing {
    const struct agent *agent; /* steps run on a worker: read only what never changes */
    const char *root;          /* not yet the current one, and perhaps never */
    const char *node_name;
    const Pb__NodeSetup *setup;
    const char *hosts; /* the text of /etc/hosts */
    bool guest;        /* it is for jobs that name an image of their own */
};

/* It blocks. The file systems of `mounts` are not there yet. */
int furnish_root(const struct furnishing *job, bool is_new, struct error *err);
