/* Runs the mail command, a few at a time and off the loop. */
#pragma once
#include "head/jobs/job.h"

/* Copies the message, and sends it after the next commit. Failures are logged. */
void mailer_send(struct jobs *jobs, const struct strlist *addresses, const char *subject,
                 const char *text);
