#include "images/node/download.h"

#include "base/error.h"
#include "images/node/cache.h"
#include "images/node/notes.h"

#include <event2/event.h>

struct download {
    const char *notes_dir;
    const struct hash *digest;
    struct fetcher *fetcher;
};

static void on_change(void *arg)
{
    struct download *download = arg;

    note_problem(download->notes_dir, download->digest, fetcher_problem(download->fetcher));
}

int download_image(const struct fetcher_setup *setup, const char *notes_dir,
                   const struct hash *digest, bool whole, struct manifest *manifest,
                   struct error *err)
{
    struct event_base *base = event_base_new();
    struct download download = { .notes_dir = notes_dir, .digest = digest };
    size_t next = 0;

    if (!base)
        return error_set(err, EMFILE, "cannot make an event loop to fetch the image");
    download.fetcher = fetcher_new(base, setup, on_change, &download);
    while (!fetcher_need(download.fetcher, digest, MANIFEST_MAX_SIZE))
        event_base_loop(base, EVLOOP_ONCE);

    int result = cache_load_manifest(setup->cache_dir, digest, manifest, err);

    while (result == 0 && whole && !fetcher_fill(download.fetcher, manifest, &next))
        event_base_loop(base, EVLOOP_ONCE);
    fetcher_free(download.fetcher);
    event_base_free(base);
    return result;
}
