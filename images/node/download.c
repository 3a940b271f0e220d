#include "images/node/download.h"

#include "base/clock.h"
#include "base/error.h"
#include "images/node/cache.h"
#include "images/node/notes.h"

#include <event2/event.h>

#define LOOK_MS 200

struct download {
    const struct fetcher_setup *setup;
    const struct manifest *manifest; /* NULL while that is what is fetched */
    struct fetcher *fetcher;
    size_t next;
    int64_t progress_ms;
    bool cancelled;
};

static void on_change(UNUSED void *arg)
{
    /* The caller of the loop looks after each turn. */
}

static void on_look(UNUSED int fd, UNUSED short what, void *arg)
{
    struct download *download = arg;
    const struct fetcher_setup *setup = download->setup;

    download->cancelled = !note_exists(setup->notes_dir, &setup->digest, NOTE_HELD);
    note_problem(setup->notes_dir, &setup->digest, fetcher_problem(download->fetcher));
    if (download->manifest)
        note_progress(setup->notes_dir, &setup->digest, download->manifest, download->next,
                      &download->progress_ms);
}

static bool is_done(struct download *download)
{
    if (download->manifest)
        return fetcher_fill(download->fetcher, download->manifest, &download->next);
    return fetcher_need(download->fetcher, &download->setup->digest, MANIFEST_MAX_SIZE);
}

static int run(const struct fetcher_setup *setup, const struct manifest *manifest,
               struct error *err)
{
    struct event_base *base = event_base_new();
    struct download download = { .setup = setup, .manifest = manifest };

    if (!base)
        return error_set(err, EMFILE, "cannot make an event loop to fetch the image");

    struct event *look = event_new(base, -1, EV_PERSIST, on_look, &download);

    event_add(look, TIMEVAL_MS(LOOK_MS));
    download.fetcher = fetcher_new(base, setup, on_change, NULL);
    while (!download.cancelled && !is_done(&download))
        event_base_loop(base, EVLOOP_ONCE);
    note_problem(setup->notes_dir, &setup->digest, NULL);
    fetcher_free(download.fetcher);
    event_free(look);
    event_base_free(base);
    return download.cancelled ? error_set(err, ECANCELED, "the image is no longer wanted") : 0;
}

int download_manifest(const struct fetcher_setup *setup, struct manifest *manifest,
                      struct error *err)
{
    if (!cache_has(setup->cache_dir, &setup->digest) && run(setup, NULL, err) < 0)
        return error_result(err);
    return cache_load_manifest(setup->cache_dir, &setup->digest, manifest, err);
}

int download_chunks(const struct fetcher_setup *setup, const struct manifest *manifest,
                    struct error *err)
{
    return run(setup, manifest, err);
}
