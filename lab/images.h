/* Gives the lab's head the images that its nodes need. */
#pragma once
#include "lab/lab.h"

/* Builds the default image into the cache, if it is needed. This needs the host's network. */
int images_fill_cache(const struct lab *lab, struct error *err);

/* On the head: imports or builds each. Lists those that the process backend runs with no kernel. */
int images_supply(const struct lab *lab, struct strlist *kernelless, struct error *err);

/* After the apply: nodes that a kept folder holds to other versions boot what --image names. */
int images_move_nodes(const struct lab *lab, struct error *err);
