#include "images/node/peers.h"

#include "base/address.h"
#include "base/error.h"
#include "base/log.h"
#include "base/map.h"
#include "base/strlist.h"
#include "base/xalloc.h"
#include "images/node/notes.h"

#define REREAD_MS 1000
#define MAX_LISTED 16
#define AT_ONCE 2 /* so that one slow peer does not set the pace */
#define FIRST_SHUN_MS 2000
#define LAST_SHUN_MS 60000
#define LIAR_SHUN_MS 600000

struct source {
    uint32_t address;
    unsigned n_asked;
    int64_t shun_ms, shunned_until_ms;
};

struct peers {
    const char *notes_dir;
    struct hash digest;
    int64_t reread_ms;
    struct map known;                  /* by address; also those that are no longer listed */
    struct source *listed[MAX_LISTED]; /* the parents, then the seeds */
    size_t n_listed, n_parents;
};

static void read_list(struct peers *peers, const char *note)
{
    AUTO_FREE char *text = note_read(peers->notes_dir, &peers->digest, note);
    AUTO_STRLIST struct strlist words = { 0 };
    struct error ignored;
    uint32_t address;

    strlist_split(&words, text ?: "", " ");
    for (size_t i = 0; i < words.count && peers->n_listed < MAX_LISTED; i++) {
        if (ipv4_parse(words.items[i], &address, &ignored) < 0 || !address)
            continue;

        struct source *source = map_get_id(&peers->known, address);

        if (!source)
            map_put_id(&peers->known, address, source = xcalloc(1, sizeof(*source)));
        source->address = address;
        peers->listed[peers->n_listed++] = source;
    }
}

uint32_t peers_take(struct peers *peers, bool urgent, int64_t now_ms)
{
    struct source *best = NULL;

    if (now_ms >= peers->reread_ms) {
        peers->n_listed = 0;
        read_list(peers, NOTE_PARENTS);
        peers->n_parents = peers->n_listed;
        read_list(peers, NOTE_SEEDS);
        peers->reread_ms = now_ms + REREAD_MS;
    }
    for (size_t i = urgent ? peers->n_parents : 0, seen = 0; i < peers->n_listed && seen < AT_ONCE;
         i++) {
        struct source *source = peers->listed[i];

        /* One that has failed must serve a single chunk before it is trusted with more. */
        if (now_ms < source->shunned_until_ms || (source->shun_ms && source->n_asked))
            continue;
        seen++;
        if (!best || source->n_asked < best->n_asked)
            best = source;
    }
    if (!best)
        return 0;
    best->n_asked++;
    return best->address;
}

void peers_give_back(struct peers *peers, uint32_t address, enum peer_outcome outcome,
                     int64_t now_ms)
{
    struct source *source = map_get_id(&peers->known, address);

    source->n_asked--;
    if (outcome == PEER_LIED && source->shun_ms != LIAR_SHUN_MS) {
        log_warning("the peer %s sent a damaged chunk; asking others", ipv4_text(address).text);
        source->shun_ms = LIAR_SHUN_MS;
    } else if (now_ms < source->shunned_until_ms) {
        return; /* it was asked before it was shunned */
    } else if (outcome == PEER_SERVED) {
        source->shun_ms = 0;
    } else if (outcome == PEER_FAILED) {
        if (!source->shun_ms)
            log_info("the peer %s does not deliver; asking others", ipv4_text(address).text);
        source->shun_ms = MIN(MAX(2 * source->shun_ms, FIRST_SHUN_MS), LAST_SHUN_MS);
    }
    source->shunned_until_ms = now_ms + source->shun_ms;
}

struct peers *peers_new(const char *notes_dir, const struct hash *digest)
{
    struct peers *peers = xmalloc(sizeof(*peers));

    *peers = (struct peers){ .notes_dir = notes_dir, .digest = *digest };
    return peers;
}

void peers_free(struct peers *peers)
{
    map_free(&peers->known, free);
    free(peers);
}
