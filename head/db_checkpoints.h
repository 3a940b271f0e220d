/*
 * Copies the write-ahead log into the database on a thread of its own. In a large database that is
 * a thousand scattered writes, which SQLite would have one commit in every few dozen wait for.
 */
#pragma once

struct db_checkpoints;
struct event_base;
struct sql;

/* Borrows `path`. */
struct db_checkpoints *db_checkpoints_new(struct event_base *base, const char *path,
                                          struct sql *writer);
void db_checkpoints_free(struct db_checkpoints *checkpoints); /* while the writer is idle */

/* Call this on the loop after a commit. */
void db_checkpoints_review(struct db_checkpoints *checkpoints);
