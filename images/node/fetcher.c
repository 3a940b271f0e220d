#include "images/node/fetcher.h"

#include "base/address.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "images/node/cache.h"
#include "images/node/lane.h"

#include <event2/event.h>

#define LANES 4
#define FILL_LANES 2
#define FILL_MAX_RESTING 64
#define REST_MS 2000
#define MIN_PAUSE_MS 100
#define MAX_PAUSE_MS 2000

struct want {
    struct hash hash;
    size_t max_size;
    enum { QUEUED, ACTIVE, RESTING } state;
    char *problem; /* with this chunk alone, at the last try */
};

struct slot {
    struct fetcher *fetcher;
    struct lane *lane;
    struct want *want;
};

/* A bad chunk rests while the others go on. When no chunk could come, all of them pause. */
struct fetcher {
    struct fetcher_setup setup;
    void (*changed)(void *arg);
    void *arg;
    struct slot slots[LANES];
    struct map wants;
    size_t n_resting;
    struct event *rest_timer, *pause_timer;
    int pause_ms;
    char *outage;
};

static void dispatch(struct fetcher *fetcher)
{
    struct map_cursor at = map_start(&fetcher->wants);

    if (evtimer_pending(fetcher->pause_timer, NULL))
        return;
    for (struct slot *slot = fetcher->slots; slot < fetcher->slots + LANES; slot++) {
        while (!slot->want) {
            struct want *want = map_next(&at);

            if (!want)
                return;
            if (want->state != QUEUED)
                continue;
            want->state = ACTIVE;
            slot->want = want;
            lane_get(slot->lane, &want->hash, want->max_size);
        }
    }
}

static void on_pause_over(UNUSED int fd, UNUSED short what, void *fetcher)
{
    dispatch(fetcher);
}

static void on_rest_over(UNUSED int fd, UNUSED short what, void *arg)
{
    struct fetcher *fetcher = arg;
    struct want *want;

    for (struct map_cursor at = map_start(&fetcher->wants); (want = map_next(&at));) {
        if (want->state == RESTING)
            want->state = QUEUED;
    }
    fetcher->n_resting = 0;
    dispatch(fetcher);
}

static void pause_all(struct fetcher *fetcher, struct want *want, char *why)
{
    want->state = QUEUED;
    fetcher->outage = why;
    if (evtimer_pending(fetcher->pause_timer, NULL))
        return;
    fetcher->pause_ms = MIN(MAX(fetcher->pause_ms * 2, MIN_PAUSE_MS), MAX_PAUSE_MS);
    evtimer_add(fetcher->pause_timer, TIMEVAL_MS(fetcher->pause_ms));
}

static void rest(struct fetcher *fetcher, struct want *want, char *why)
{
    want->state = RESTING;
    free(want->problem);
    want->problem = text_printable(why);
    if (fetcher->n_resting++ == 0)
        evtimer_add(fetcher->rest_timer, TIMEVAL_MS(REST_MS));
}

static void free_want(void *arg)
{
    struct want *want = arg;

    free(want->problem);
    free(want);
}

static void keep(struct fetcher *fetcher, struct want *want, const struct lane_reply *reply)
{
    struct error err;
    int result = cache_put(fetcher->setup.cache_dir, &want->hash, reply->body, reply->size, &err);

    if (result == -EBADMSG) {
        rest(fetcher, want, xstrdup(err.cause));
    } else if (result < 0) {
        pause_all(fetcher, want, xasprintf("cannot keep a chunk: %s", strerror(-result)));
    } else {
        fetcher->pause_ms = 0;
        free_want(map_remove_bytes(&fetcher->wants, &want->hash, sizeof(want->hash)));
    }
}

static void on_reply(const struct lane_reply *reply, void *arg)
{
    struct slot *slot = arg;
    struct fetcher *fetcher = slot->fetcher;
    struct want *want = take_ptr(&slot->want);

    free(take_ptr(&fetcher->outage));
    if (reply->failure)
        pause_all(fetcher, want,
                  xasprintf("cannot fetch chunks from %s: %s",
                            ipv4_text(fetcher->setup.address).text, reply->failure));
    else if (reply->status != 200)
        rest(fetcher, want,
             xasprintf("the head does not serve chunk %s: %.*s", hash_text(&want->hash).text,
                       (int)strcspn(reply->body, "\n"), reply->body));
    else
        keep(fetcher, want, reply);
    dispatch(fetcher);
    fetcher->changed(fetcher->arg);
}

bool fetcher_need(struct fetcher *fetcher, const struct hash *hash, size_t max_size)
{
    if (map_get_bytes(&fetcher->wants, hash, sizeof(*hash)))
        return false;
    if (cache_has(fetcher->setup.cache_dir, hash))
        return true;

    struct want *want = xmalloc(sizeof(*want));

    *want = (struct want){ .hash = *hash, .max_size = max_size, .state = QUEUED };
    map_put_bytes(&fetcher->wants, hash, sizeof(*hash), want);
    dispatch(fetcher);
    return false;
}

bool fetcher_fill(struct fetcher *fetcher, const struct manifest *manifest, size_t *next)
{
    while (*next < manifest->count && fetcher->n_resting < FILL_MAX_RESTING &&
           map_count(&fetcher->wants) - fetcher->n_resting < FILL_LANES) {
        const struct chunk *chunk = &manifest->chunks[(*next)++];

        fetcher_need(fetcher, &chunk->hash, chunk->size);
    }
    return *next == manifest->count && map_count(&fetcher->wants) == 0;
}

const char *fetcher_problem(const struct fetcher *fetcher)
{
    struct want *want;

    if (fetcher->outage)
        return fetcher->outage;
    for (struct map_cursor at = map_start(&fetcher->wants); (want = map_next(&at));) {
        if (want->problem)
            return want->problem;
    }
    return NULL;
}

struct fetcher *fetcher_new(struct event_base *base, const struct fetcher_setup *setup,
                            void (*changed)(void *arg), void *arg)
{
    struct fetcher *fetcher = xmalloc(sizeof(*fetcher));

    *fetcher = (struct fetcher){ .setup = *setup, .changed = changed, .arg = arg };
    fetcher->rest_timer = evtimer_new(base, on_rest_over, fetcher);
    fetcher->pause_timer = evtimer_new(base, on_pause_over, fetcher);
    for (struct slot *slot = fetcher->slots; slot < fetcher->slots + LANES; slot++) {
        slot->fetcher = fetcher;
        slot->lane = lane_new(base, setup->address, setup->port, on_reply, slot);
    }
    return fetcher;
}

void fetcher_free(struct fetcher *fetcher)
{
    if (!fetcher)
        return;
    for (size_t i = 0; i < LANES; i++)
        lane_free(fetcher->slots[i].lane);
    event_free(fetcher->rest_timer);
    event_free(fetcher->pause_timer);
    map_free(&fetcher->wants, free_want);
    free(fetcher->outage);
    free(fetcher);
}
