#include "lab/drover.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/strlist.h"

static struct spawn describe(const char *const *words, struct strlist *argv, const int *fds)
{
    /* Inside the lab /proc does not show this process, so spawn_sibling() leaves it to the PATH. */
    strlist_add_owned(argv, spawn_sibling("drover"));
    strlist_add_vector(argv, words);
    return (struct spawn){ .argv = (const char *const *)argv->items,
                           .env = (const char *const *)environ,
                           .fds = fds,
                           .n_fds = fds ? 3 : 0 };
}

int drover_run(const char *const *words, struct error *err)
{
    static const int fds[] = { -1, STDERR_FILENO, STDERR_FILENO };
    AUTO_STRLIST struct strlist argv = { 0 };
    struct spawn spawn = describe(words, &argv, fds);

    return spawn_run(&spawn, err);
}

int drover_run_quietly(const char *const *words, struct error *err)
{
    AUTO_STRLIST struct strlist argv = { 0 };
    struct spawn spawn = describe(words, &argv, NULL);

    return spawn_capture(&spawn, NULL, err);
}

int drover_query(const char *const *words, json_t **out, struct error *err)
{
    AUTO_STRLIST struct strlist argv = { 0 };
    AUTO_STRBUF struct strbuf text = { 0 };
    struct spawn spawn = describe(words, &argv, NULL);

    if (spawn_capture(&spawn, &text, err) < 0)
        return error_result(err);
    *out = json_loads(strbuf_text(&text), 0, NULL);
    return *out ? 0 : error_set(err, EBADMSG, "'drover %s' printed no JSON", words[0]);
}

pid_t drover_start(const char *const *words, struct error *err)
{
    static const int fds[] = { -1, -1, -1 };
    AUTO_STRLIST struct strlist argv = { 0 };
    struct spawn spawn = describe(words, &argv, fds);

    return spawn_start(&spawn, err);
}
