/* --mail-type. A message goes to `scheduler.mail_command -s SUBJECT ADDRESS...`, with its text on
 * stdin. */
#pragma once
#include "head/jobs/job.h"

enum mail_event { MAIL_BEGIN, MAIL_END, MAIL_REQUEUE, MAIL_INVALID_DEPEND };

/* Refuses unknown types. */
int mail_check(const Pb__JobSpec *spec, struct error *err);

/* Says why mail that the job asks for will not be sent. */
void mail_warn(const struct jobs *jobs, const Pb__JobSpec *spec, struct strlist *warnings);

/* Sends what the job asked for, once the event is on disk. */
void mail_tell(struct job *job, enum mail_event event);

/* For a running job: warns of its time limit. Returns when to call again, or SCHED_NEVER. */
int64_t mail_review_time(struct job *job, int64_t now);
/* Takes the warnings that are past as sent. */
void mail_skip_past(struct job *job, int64_t now);
