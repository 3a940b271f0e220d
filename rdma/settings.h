/* The variables that make MPI libraries, and NCCL, use a node's RDMA network. */
#pragma once
#include "base/strlist.h"
#include "proto/network.pb-c.h"

/*
 * Appends NAME=VALUE for each. They name every port on one network: the first that is InfiniBand,
 * or else RoCE, or else Soft-RoCE. With no RDMA port there are none.
 */
void rdma_job_settings(const Pb__FabricReport *report, struct strlist *env);
