/* Notes between the ends, and the TCP transport, on the same connection. */
#include "base/fs.h"
#include "rdma/linktest/linktest.h"

#include <endian.h>

static int send_all(int fd, const void *bytes, size_t size, struct error *err)
{
    int result = fs_write_all(fd, bytes, size);

    return result < 0 ? error_set(err, -result, "lost the other end: %s", strerror(-result)) : 0;
}

static int receive_all(int fd, void *bytes, size_t size, struct error *err)
{
    ssize_t got = fs_read_full(fd, bytes, size);

    if (got == (ssize_t)size)
        return 0;
    return error_set(err, ECONNRESET, "lost the other end: %s",
                     got < 0 ? strerror((int)-got) : "it closed the connection");
}

int note_send(int fd, const struct note *note, struct error *err)
{
    struct note wire = *note;

    for (size_t i = 0; i < NOTE_WORDS; i++)
        wire.words[i] = htobe64(wire.words[i]);
    return send_all(fd, &wire, sizeof(wire), err);
}

int note_receive(int fd, struct note *note, struct error *err)
{
    if (receive_all(fd, note, sizeof(*note), err) < 0)
        return error_result(err);
    for (size_t i = 0; i < NOTE_WORDS; i++)
        note->words[i] = be64toh(note->words[i]);
    note->failure[sizeof(note->failure) - 1] = '\0';
    return note->failure[0] ? error_set(err, EREMOTEIO, "at the other end: %s", note->failure) : 0;
}

static int send_message(struct end *end, size_t size, uint8_t mark, struct error *err)
{
    end->out[size - 1] = mark;
    return send_all(end->fd, end->out, size, err);
}

static int receive_message(struct end *end, size_t size, UNUSED uint8_t previous, struct error *err)
{
    return receive_all(end->fd, end->in, size, err) < 0 ? error_result(err) : end->in[size - 1];
}

static int flood(struct end *end, size_t size, int64_t until_ns, uint64_t *count, struct error *err)
{
    for (bool last = false; !last; ++*count) {
        last = linktest_now_ns() >= until_ns;
        if (send_message(end, size, last ? MARK_LAST : 1, err) < 0)
            return error_result(err);
    }
    return receive_message(end, 1, 0, err);
}

static int drain(struct end *end, size_t size, struct error *err)
{
    int mark;

    do
        mark = receive_message(end, size, 0, err);
    while (mark >= 0 && mark != MARK_LAST);
    return mark < 0 ? mark : send_message(end, 1, MARK_LAST, err);
}

const struct transport tcp_transport = {
    .send = send_message,
    .receive = receive_message,
    .flood = flood,
    .drain = drain,
};
