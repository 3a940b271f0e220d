/*
 * The log starts anew only if a commit finds all of it copied, which a thread beside a busy writer
 * never achieves. So the thread copies the bulk, and the writer then the little that came
 * meanwhile.
 */
#include "head/db_checkpoints.h"

#include "base/error.h"
#include "base/workers.h"
#include "base/xalloc.h"
#include "head/sql.h"

#include <limits.h>
#include <stdatomic.h>

#define ROUND_PAGES 1000
#define FEW_PAGES 32

struct db_checkpoints {
    const char *path;
    struct sql *writer, *copier;
    struct workers *thread;
    bool busy;
    atomic_int log_pages, next_round;
    atomic_bool writers_turn;
};

/* Gives how many of the log's pages are in the database. A failure is left to the next round. */
static int copy_log(sqlite3 *handle)
{
    int copied = 0;

    sqlite3_wal_checkpoint_v2(handle, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, &copied);
    return copied;
}

/* SQLite leaves this to whoever copies the last page. */
static void sync_database(sqlite3 *handle)
{
    sqlite3_file *file = NULL;

    if (sqlite3_file_control(handle, NULL, SQLITE_FCNTL_FILE_POINTER, &file) == SQLITE_OK)
        file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
}

static void copy_the_bulk(void *arg)
{
    struct db_checkpoints *checkpoints = arg;
    struct error ignored;
    int left = INT_MAX, before;

    if (!checkpoints->copier &&
        sql_open(checkpoints->path, true, &checkpoints->copier, &ignored) < 0) {
        checkpoints->writers_turn = true;
        return;
    }
    do {
        const int copied = copy_log(checkpoints->copier->handle);

        sync_database(checkpoints->copier->handle);
        before = left;
        left = checkpoints->log_pages - copied;
    } while (left > FEW_PAGES && left < before / 2);
    checkpoints->writers_turn = left > 0;
}

/* On the writer's thread. */
static int after_commit(void *arg, sqlite3 *handle, UNUSED const char *name, int pages)
{
    struct db_checkpoints *checkpoints = arg;

    if (pages < checkpoints->log_pages)
        checkpoints->next_round = ROUND_PAGES;
    checkpoints->log_pages = pages;
    if (atomic_exchange(&checkpoints->writers_turn, false)) {
        copy_log(handle);
        checkpoints->next_round = pages + ROUND_PAGES;
    }
    return SQLITE_OK;
}

static void on_copied(void *arg)
{
    ((struct db_checkpoints *)arg)->busy = false;
}

void db_checkpoints_review(struct db_checkpoints *checkpoints)
{
    if (checkpoints->busy || checkpoints->log_pages < checkpoints->next_round)
        return;
    checkpoints->busy = true;
    checkpoints->next_round = checkpoints->log_pages + ROUND_PAGES;
    workers_submit(checkpoints->thread, copy_the_bulk, on_copied, checkpoints);
}

struct db_checkpoints *db_checkpoints_new(struct event_base *base, const char *path,
                                          struct sql *writer)
{
    struct db_checkpoints *checkpoints = xcalloc(1, sizeof(*checkpoints));

    checkpoints->path = path;
    checkpoints->writer = writer;
    checkpoints->thread = workers_new(base, 1);
    checkpoints->next_round = ROUND_PAGES;
    sqlite3_wal_hook(writer->handle, after_commit, checkpoints);
    return checkpoints;
}

void db_checkpoints_free(struct db_checkpoints *checkpoints)
{
    sqlite3_wal_hook(checkpoints->writer->handle, NULL, NULL);
    workers_free(checkpoints->thread);
    sql_close(checkpoints->copier);
    free(checkpoints);
}
