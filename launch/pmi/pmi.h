/*
 * MPI wire-up for one node's tasks of a step: the PMI wire protocol, which MPICH speaks, and PMIx,
 * which Open MPI does. It lives as long as the process.
 */
#pragma once
#include "proto/relay.pb-c.h"

struct error;
struct event_base;
struct strlist;

/* Takes a PmiGather, PmiRelease, PmiFetch or PmiAbort, and carries it to where it belongs. */
typedef void pmi_send_fn(void *arg, const void *message);

struct pmi_options {
    struct event_base *base;
    const char *kind;           /* as StepProgram.mpi */
    const Pb__StepGrant *grant; /* must stay */
    uint32_t node_index;
    const char *secret; /* the same on all of the step's nodes, and unknown to others */
    int pmix_program;   /* a descriptor of drover-pmix */
    pmi_send_fn *send;
    void *arg;
};

struct pmi *pmi_new(const struct pmi_options *options);

/* Adds the task's variables. *fd, which the caller closes, is to become its descriptor 3. */
int pmi_prepare_task(struct pmi *pmi, uint32_t rank, struct strlist *env, int *fd,
                     struct error *err);

/* Takes a PmiRelease, or a PmiFetch for this node. */
void pmi_deliver(struct pmi *pmi, const ProtobufCMessage *message);

/* Has the step ended, in the name of that task. */
void pmi_abort(const struct pmi_options *options, uint32_t rank, int status, const char *text);
