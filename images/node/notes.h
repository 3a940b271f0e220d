/*
 * The agent and the block server talk through small files, DIR/DIGEST.NOTE, so that either may be
 * killed at any moment.
 */
#pragma once
#include "base/site.h"
#include "images/hash.h"

#define NODE_CACHE_DIR SITE_AGENT_DIR "/chunks"
#define NODE_NOTES_DIR SITE_AGENT_DIR "/volumes"

/* The agent's: */
#define NOTE_WANTED "wanted" /* the head's address; the manifest is in the cache */
#define NOTE_FILL "fill"
/* Those of whoever fetches: */
#define NOTE_DEVICE "device" /* the number of the NBD device */
#define NOTE_COMPLETE "complete"
#define NOTE_PROBLEM "problem"

int note_write(const char *dir, const struct hash *digest, const char *note, const char *text,
               struct error *err);
char *note_read(const char *dir, const struct hash *digest, const char *note); /* NULL if none */
bool note_exists(const char *dir, const struct hash *digest, const char *note);
void note_remove(const char *dir, const struct hash *digest, const char *note);

/* Logs and notes a problem, unless it is the one that is noted. NULL clears it. */
void note_problem(const char *dir, const struct hash *digest, const char *problem);
