/* A VM has only Ethernet cards, so Soft-RoCE stands in for InfiniBand and RoCE. */
#pragma once
#include "lab/stand_in.h"

/* Gives the section `networks` with the stand-ins in it. */
const struct value *stand_in_networks(struct stand_in *stand_in, const struct value *networks);
