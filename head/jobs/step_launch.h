/* Has a new step's relays listen on its nodes, and tells srun where they are. */
#pragma once
#include "head/jobs/layout.h"
#include "head/jobs/step.h"
#include "head/request.h"

/* Takes over the layout's nodes, and answers the StepCreate later. */
void step_launch(struct step *step, const struct layout *layout, struct request *request);

/* The step's own limit on a node; 0 if it has none. */
uint64_t step_memory_mib(const Pb__Resources *asked, const struct layout_node *node,
                         const struct layout *layout);
