/* Gives each launch the root of its job's image, and keeps it waiting while that is being made. */
#pragma once
#include "agent/agent.h"
#include "proto/spool.pb-c.h"

struct attempts;

typedef void rooting_handler(struct agent *agent, void *message, struct pending *reply);

struct rooting *rooting_new(struct attempts *attempts);

/* Sets the roots, and launches it now or later. Without a root it fails the job, not the node. */
void rooting_launch(struct rooting *rooting, const Pb__ShepherdSetup *setup);

bool rooting_is_waiting(const struct rooting *rooting, const Pb__Attempt *id);
size_t rooting_count(const struct rooting *rooting); /* of launches that wait */

/* If that attempt waits: true, and `handler` gets the message again when it waits no more. */
bool rooting_defer(struct rooting *rooting, const Pb__Attempt *id, rooting_handler *handler,
                   void *message, struct pending *reply);

/* Forgets a launch that waits; with a NULL id, all of them. */
void rooting_cancel(struct rooting *rooting, const Pb__Attempt *id);
