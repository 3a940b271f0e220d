/* Output from the tasks and the children waits here, in order, for room in the parent's window. */
#include "base/xalloc.h"
#include "launch/relay/relay.h"

struct chunk {
    STAILQ_ENTRY(chunk) next;
    struct branch *from;
    Pb__RelayOutput *output;
};

static bool has_room(const struct upstream *upstream)
{
    return upstream->sent - upstream->taken < STREAM_WINDOW;
}

static void send_output(struct relay *relay, struct branch *from, const Pb__RelayOutput *output)
{
    Pb__RelayOutputTaken taken = PB__RELAY_OUTPUT_TAKEN__INIT;

    relay_send_up(relay, output);
    relay->upstream.sent += output->data.len;
    if (!from)
        return;

    uint64_t told = stream_progress(from->output_passed);

    from->output_passed += output->data.len;
    taken.total = stream_progress(from->output_passed);
    if (taken.total > told)
        branch_send(from, &taken.base);
}

void upstream_add(struct relay *relay, struct branch *from, const Pb__RelayOutput *output)
{
    struct upstream *upstream = &relay->upstream;

    if (STAILQ_EMPTY(&upstream->queue) && has_room(upstream)) {
        send_output(relay, from, output);
        return;
    }

    struct chunk *chunk = xmalloc(sizeof(*chunk));

    *chunk = (struct chunk){ .from = from, .output = message_copy(&output->base) };
    STAILQ_INSERT_TAIL(&upstream->queue, chunk, next);
    if (!from)
        upstream->own_bytes += output->data.len;
}

void upstream_taken(struct relay *relay, uint64_t total)
{
    struct upstream *upstream = &relay->upstream;

    upstream->taken = total;
    while (!STAILQ_EMPTY(&upstream->queue) && has_room(upstream)) {
        struct chunk *chunk = STAILQ_FIRST(&upstream->queue);

        STAILQ_REMOVE_HEAD(&upstream->queue, next);
        send_output(relay, chunk->from, chunk->output);
        if (!chunk->from)
            upstream->own_bytes -= chunk->output->data.len;
        message_free(chunk->output);
        free(chunk);
    }
    output_resume(relay);
    relay_check_done(relay);
}
