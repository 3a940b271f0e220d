#include "images/node/notes.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/xalloc.h"

static char *note_path(const char *dir, const struct hash *digest, const char *note)
{
    return xasprintf("%s/%s.%s", dir, hash_text(digest).text, note);
}

int note_write(const char *dir, const struct hash *digest, const char *note, const char *text,
               struct error *err)
{
    AUTO_FREE char *path = note_path(dir, digest, note);

    return fs_replace(path, text, strlen(text), 0600, false, err);
}

char *note_read(const char *dir, const struct hash *digest, const char *note)
{
    AUTO_FREE char *path = note_path(dir, digest, note);

    return fs_read_line(path);
}

bool note_exists(const char *dir, const struct hash *digest, const char *note)
{
    AUTO_FREE char *path = note_path(dir, digest, note);

    return fs_exists(path);
}

void note_remove(const char *dir, const struct hash *digest, const char *note)
{
    AUTO_FREE char *path = note_path(dir, digest, note);

    unlink(path);
}

void note_problem(const char *dir, const struct hash *digest, const char *problem)
{
    AUTO_FREE char *noted = note_read(dir, digest, NOTE_PROBLEM);
    struct error err;

    if (!problem && noted) {
        log_info("image %.12s is being fetched again", hash_text(digest).text);
        note_remove(dir, digest, NOTE_PROBLEM);
    } else if (problem && !(noted && streq(noted, problem))) {
        log_warning("image %.12s: %s", hash_text(digest).text, problem);
        if (note_write(dir, digest, NOTE_PROBLEM, problem, &err) < 0)
            log_failure(&err);
    }
}
