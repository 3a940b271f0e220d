/* Telling the head what the spool holds. A result is removed only once the head has recorded it. */
#pragma once
#include "agent/jobs/attempts.h"

/* On a new link: sends JobSync, and after its reply every result that waits. */
void results_sync(struct attempts *all);

/* Sends what is new of the attempt, if the head is there. It is never freed from inside this. */
void results_report(struct held_attempt *attempt);
