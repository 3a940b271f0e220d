#include "images/blockd/volume.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/xalloc.h"
#include "images/blockd/spill.h"
#include "images/node/cache.h"
#include "images/node/notes.h"

#include <endian.h>
#include <event2/event.h>
#include <linux/nbd.h>

struct volume {
    struct event_base *base;
    const char *cache_dir, *notes_dir;
    struct hash digest;
    struct manifest manifest;
    struct fetcher *fetcher;
    struct spill *spill; /* or NULL */
    void (*detached)(void *arg);
    void *arg;
    int fd;
    struct event *readable;
    struct nbd_request *waiting; /* for chunks */
    size_t n_waiting;
    enum { ON_DEMAND, FILLING, COMPLETE } state;
    size_t next_fill;
    int64_t progress_ms;
    bool had_problem;
};

static void drop_socket(struct volume *volume)
{
    if (volume->readable)
        event_free(take_ptr(&volume->readable));
    close_fd(&volume->fd);
    free(take_ptr(&volume->waiting));
    volume->n_waiting = 0;
}

/* The kernel sends its unanswered requests again on the next socket. */
static void detach(struct volume *volume)
{
    drop_socket(volume);
    volume->detached(volume->arg);
}

static bool need_range(struct volume *volume, uint64_t offset, uint64_t size)
{
    bool all_here = true;

    for (uint64_t end = offset + size; offset < end;) {
        const struct chunk *chunk = manifest_find(&volume->manifest, offset);

        if (!fetcher_need(volume->fetcher, &chunk->hash, chunk->size))
            all_here = false;
        else if (volume->spill)
            spill_touch(volume->spill, &chunk->hash, chunk->size);
        offset = chunk->offset + chunk->size;
    }
    return all_here;
}

/* Returns 1 if it is answered, 0 if it has to wait, or a negative errno. */
static int try_answer(struct volume *volume, const struct nbd_request *request)
{
    uint64_t offset = be64toh(request->from), size = be32toh(request->len);
    bool valid = (be32toh(request->type) & 0xffff) == NBD_CMD_READ &&
                 offset <= volume->manifest.size && size <= volume->manifest.size - offset;
    struct nbd_reply reply = { .magic = htobe32(NBD_REPLY_MAGIC),
                               .error = htobe32(valid ? 0 : EINVAL) };

    if (valid && !need_range(volume, offset, size))
        return 0;
    memcpy(reply.handle, request->handle, sizeof(reply.handle));

    int result = fs_write_all(volume->fd, &reply, sizeof(reply));

    if (result == 0 && valid)
        result = cache_send(volume->cache_dir, &volume->manifest, offset, size, volume->fd);
    return result < 0 ? result : 1;
}

static void on_request(int fd, UNUSED short what, void *arg)
{
    struct volume *volume = arg;
    struct nbd_request request;

    if (fs_read_full(fd, &request, sizeof(request)) != sizeof(request) ||
        be32toh(request.magic) != NBD_REQUEST_MAGIC || be32toh(request.type) == NBD_CMD_DISC)
        return detach(volume);

    int result = try_answer(volume, &request);

    if (result < 0)
        detach(volume);
    else if (result == 0)
        *ARRAY_PUSH(volume->waiting, volume->n_waiting) = request;
}

static void answer_waiting(struct volume *volume)
{
    size_t kept = 0;

    for (size_t i = 0; i < volume->n_waiting; i++) {
        int result = try_answer(volume, &volume->waiting[i]);

        if (result < 0)
            return detach(volume);
        if (result == 0)
            volume->waiting[kept++] = volume->waiting[i];
    }
    volume->n_waiting = kept;
}

static void fill_more(struct volume *volume)
{
    struct error err;

    if (volume->state != FILLING)
        return;
    if (!fetcher_fill(volume->fetcher, &volume->manifest, &volume->next_fill))
        return note_progress(volume->notes_dir, &volume->digest, &volume->manifest,
                             volume->next_fill, &volume->progress_ms);
    volume->state = COMPLETE;
    log_info("image %.12s is complete", hash_text(&volume->digest).text);
    if (note_write(volume->notes_dir, &volume->digest, NOTE_COMPLETE, "", &err) < 0)
        log_failure(&err);
}

static void on_change(void *arg)
{
    struct volume *volume = arg;
    const char *problem = fetcher_problem(volume->fetcher);

    if (problem || volume->had_problem)
        note_problem(volume->notes_dir, &volume->digest, problem);
    volume->had_problem = problem != NULL;
    answer_waiting(volume);
    fill_more(volume);
}

void volume_fill(struct volume *volume)
{
    if (volume->state != ON_DEMAND || volume->spill)
        return;
    volume->state = FILLING;
    fill_more(volume);
}

void volume_attach(struct volume *volume, int fd)
{
    volume->fd = fd;
    volume->readable = event_new(volume->base, fd, EV_READ | EV_PERSIST, on_request, volume);
    event_add(volume->readable, NULL);
}

uint64_t volume_size(const struct volume *volume)
{
    return volume->manifest.size;
}

int volume_open(struct event_base *base, const struct fetcher_setup *setup, struct spill *spill,
                void (*detached)(void *arg), void *arg, struct volume **out, struct error *err)
{
    const struct hash *digest = &setup->digest;
    const char *notes_dir = setup->notes_dir;
    struct fetcher_setup fetching = *setup;
    struct manifest manifest = { 0 };

    if (cache_load_manifest(setup->cache_dir, digest, &manifest, err) < 0)
        return error_result(err);

    struct volume *volume = xmalloc(sizeof(*volume));

    if (spill)
        fetching.cache_dir = spill_dir(spill);
    *volume = (struct volume){
        .base = base,
        .cache_dir = fetching.cache_dir,
        .notes_dir = notes_dir,
        .digest = *digest,
        .manifest = manifest,
        .fetcher = fetcher_new(base, &fetching, on_change, volume),
        .spill = spill,
        .detached = detached,
        .arg = arg,
        .fd = -1,
        .state = note_exists(notes_dir, digest, NOTE_COMPLETE) ? COMPLETE : ON_DEMAND,
    };
    note_remove(notes_dir, digest, NOTE_PROBLEM);
    *out = volume;
    return 0;
}

void volume_free(struct volume *volume)
{
    if (!volume)
        return;
    drop_socket(volume);
    fetcher_free(volume->fetcher);
    manifest_free(&volume->manifest);
    free(volume);
}
