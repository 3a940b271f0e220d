/* The parts of scontrol. Each gets the words after its own name, and returns as a command does. */
#pragma once
#include "cli/job/common/options.h"

typedef int scontrol_verb(const struct options *options, struct strlist words, struct error *err);

scontrol_verb scontrol_show, scontrol_update_job, scontrol_create_reservation,
    scontrol_update_reservation, scontrol_delete_reservation;

/* Whether `word` is `name`, or at least `shortest` letters of its start, in any case. */
static inline bool scontrol_word_is(const char *word, const char *name, size_t shortest)
{
    size_t length = strcspn(word, "=");

    return length >= shortest && strncasecmp(word, name, length) == 0;
}

/* What follows the '=' in a word, or NULL. */
static inline const char *scontrol_value(const char *word)
{
    const char *equals = strchr(word, '=');

    return equals ? equals + 1 : NULL;
}

/* Borrows. */
static inline struct strlist scontrol_rest(struct strlist words)
{
    return (struct strlist){ words.items + 1, words.count - 1 };
}
