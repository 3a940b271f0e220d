/* Reads what this node's tasks print, for as long as there is room for it upstream. */
#include "base/error.h"
#include "base/fs.h"
#include "base/xalloc.h"
#include "launch/relay/lines.h"
#include "launch/relay/relay.h"

#include <event2/event.h>

/* One task's stdout or stderr. */
struct drain {
    struct relay *relay;
    uint32_t rank, stream;
    int fd; /* -1 once closed */
    int file;
    struct event *readable;
    struct lines lines;
};

static bool congested(const struct relay *relay)
{
    return relay->upstream.own_bytes >= STREAM_CHUNK * 4;
}

static void report_unwritable(const struct drain *drain, int code)
{
    Pb__StepNotice notice = PB__STEP_NOTICE__INIT;
    AUTO_FREE char *text = xasprintf("srun: error: %s: task %u: cannot write its output: %s",
                                     drain->relay->setup->node, drain->rank, strerror(code));

    notice.text = text;
    relay_send_up(drain->relay, &notice);
}

static bool deliver(const struct drain *drain, const struct strbuf *text)
{
    Pb__RelayOutput output = PB__RELAY_OUTPUT__INIT;

    if (text->length == 0)
        return true;
    if (drain->file >= 0) {
        int result = fs_write_all(drain->file, text->data, text->length);

        if (result < 0)
            report_unwritable(drain, -result);
        return result >= 0;
    }
    output.stream = drain->stream;
    output.data = message_bytes(text);
    upstream_add(drain->relay, NULL, &output);
    return true;
}

static void drain_close(struct drain *drain)
{
    AUTO_STRBUF struct strbuf rest = { 0 };

    lines_finish(&drain->lines, &rest);
    deliver(drain, &rest);
    event_free(take_ptr(&drain->readable));
    close_fd(&drain->fd);
    close_fd(&drain->file);
    drain->relay->output.n_open--;
    relay_check_done(drain->relay);
}

static void on_readable(evutil_socket_t fd, UNUSED short what, void *arg)
{
    static char bytes[STREAM_CHUNK];
    struct drain *drain = arg;
    struct output *output = &drain->relay->output;
    AUTO_STRBUF struct strbuf text = { 0 };

    if (congested(drain->relay)) {
        event_del(drain->readable);
        output->paused = true;
        return;
    }

    ssize_t n = read(fd, bytes, sizeof(bytes));

    if (n < 0 && errno == EAGAIN && !output->last_round)
        return;
    if (n > 0)
        lines_add(&drain->lines, bytes, n, &text);
    if (n <= 0 || !deliver(drain, &text))
        drain_close(drain);
    else if (output->last_round)
        event_add(drain->readable, &(struct timeval){ 0, 1 });
}

void output_drain(struct relay *relay, uint32_t rank, uint32_t stream, int fd, int file)
{
    const Pb__StepStreams *streams = relay->start->streams;
    struct drain *drain = xmalloc(sizeof(*drain));

    *drain =
        (struct drain){ .relay = relay, .rank = rank, .stream = stream, .fd = fd, .file = file };
    drain->lines.unbuffered = streams->unbuffered || streams->terminal;
    if (streams->label && !streams->terminal)
        lines_set_label(&drain->lines, rank, relay->start->grant->ntasks);
    evutil_make_socket_nonblocking(fd);
    drain->readable = event_new(relay->base, fd, EV_READ | EV_PERSIST, on_readable, drain);
    event_add(drain->readable, NULL);
    *ARRAY_PUSH(relay->output.drains, relay->output.n_drains) = drain;
    relay->output.n_open++;
}

/* In the last round a drain also runs when it is empty, since a stray process may keep it open. */
static void watch_all(struct output *output)
{
    for (size_t i = 0; i < output->n_drains; i++) {
        if (output->drains[i]->fd >= 0)
            event_add(output->drains[i]->readable,
                      output->last_round ? &(struct timeval){ 0, 1 } : NULL);
    }
}

void output_resume(struct relay *relay)
{
    struct output *output = &relay->output;

    if (!output->paused || congested(relay))
        return;
    output->paused = false;
    /* Another goes first each time, so that a loud task cannot keep the others waiting. */
    struct drain *first = output->drains[0];

    memmove(output->drains, output->drains + 1, (output->n_drains - 1) * sizeof(first));
    output->drains[output->n_drains - 1] = first;
    watch_all(output);
}

void output_close(struct relay *relay, uint32_t stream)
{
    for (size_t i = 0; i < relay->output.n_drains; i++) {
        struct drain *drain = relay->output.drains[i];

        if (drain->fd >= 0 && drain->stream == stream && drain->file < 0)
            drain_close(drain);
    }
}

void output_finish(struct relay *relay)
{
    relay->output.last_round = true;
    watch_all(&relay->output);
}
