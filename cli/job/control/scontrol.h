/* The parts of scontrol. Each gets the words after its own name, and returns as a command does. */
#pragma once
#include "cli/job/common/options.h"
#include "cli/job/common/words.h"

typedef int scontrol_verb(const struct options *options, struct strlist words, struct error *err);

scontrol_verb scontrol_show, scontrol_update_job, scontrol_create_reservation,
    scontrol_update_reservation, scontrol_delete_reservation;

/* Borrows. */
static inline struct strlist scontrol_rest(struct strlist words)
{
    return (struct strlist){ words.items + 1, words.count - 1 };
}
