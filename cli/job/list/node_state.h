/* A node's state in Slurm's words. */
#pragma once
#include "base/util.h"
#include "proto/query.pb-c.h"

struct error;
struct strbuf;

struct slurm_node_state {
    const char *word, *brief; /* "allocated", "alloc" */
    const char *mark;         /* "*" if it does not answer */
    int rank;                 /* sinfo lists the higher first */
};

struct slurm_node_state slurm_node_state(const Pb__ComputeNode *node);

/* Appends "IDLE+DRAIN". */
void slurm_node_flags(const Pb__ComputeNode *node, struct strbuf *out);

bool slurm_node_answers(const Pb__ComputeNode *node);
bool slurm_node_takes_jobs(const Pb__ComputeNode *node);
const char *slurm_node_reason(const Pb__ComputeNode *node);

/* Whether it is in one of `states`, as in "idle,mix" or "idle&drain": 1, 0 or a usage error. */
int slurm_node_is_in(const Pb__ComputeNode *node, const char *states, struct error *err);
