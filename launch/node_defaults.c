#include "launch/node_defaults.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/strbuf.h"
#include "base/xalloc.h"

#define RECORD "DROVER_NODE_DEFAULTS" /* what was added, separated by spaces */
#define MAX_FILE_SIZE 65536

static char *name_of(const char *entry)
{
    return xstrndup(entry, strcspn(entry, "="));
}

static void drop_inherited(struct strlist *env)
{
    AUTO_STRLIST struct strlist added = { 0 };
    const char *record = strlist_getenv(env, RECORD);

    if (!record)
        return;
    strlist_split(&added, record, " ");
    strlist_unsetenv(env, RECORD);
    for (size_t i = env->count; i-- > 0;) {
        if (strlist_contains(&added, env->items[i]))
            strlist_remove(env, i);
    }
}

void node_defaults_apply(const char *path, struct strlist *env)
{
    AUTO_STRLIST struct strlist entries = { 0 }, added = { 0 };
    AUTO_STRBUF struct strbuf text = { 0 };
    struct error absent;

    drop_inherited(env);
    if (fs_read(path, MAX_FILE_SIZE, &text, &absent) < 0)
        return;
    strlist_split(&entries, strbuf_text(&text), "\n");
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *name = name_of(entries.items[i]);

        if (!strlist_getenv(env, name)) {
            strlist_add(env, entries.items[i]);
            strlist_add(&added, entries.items[i]);
        }
    }

    AUTO_FREE char *record = strlist_join(&added, " ");

    if (added.count)
        strlist_addf(env, RECORD "=%s", record);
}
