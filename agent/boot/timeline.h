/* The stages of a boot with their times, kept in a NodeStatus. */
#pragma once
#include "base/error.h"
#include "proto/node.pb-c.h"

#define TIMELINE_MAX_STAGES 24

struct timeline {
    Pb__NodeStatus *status; /* its stages point into this struct */
    int64_t origin_ms;      /* on the steady clock */
    struct timeline_entry {
        Pb__BootStage stage;
        char name[32];
        char detail[sizeof(struct error)];
    } entries[TIMELINE_MAX_STAGES];
    Pb__BootStage *pointers[TIMELINE_MAX_STAGES];
};

void timeline_init(struct timeline *timeline, Pb__NodeStatus *status, int64_t origin_ms);
void timeline_restore(struct timeline *timeline, const Pb__NodeStatus *saved);

/* A stage that has begun before keeps its start, and shows its last failure until it ends. */
void timeline_begin(struct timeline *timeline, const char *name, int64_t now_ms);
/* `failure` is NULL if it succeeded. */
void timeline_end(struct timeline *timeline, const char *name, int64_t now_ms,
                  const struct error *failure);
/* Says what a running stage is waiting for. Returns whether that is news. */
bool timeline_explain(struct timeline *timeline, const char *name, const char *detail);
bool timeline_done(const struct timeline *timeline, const char *name);
