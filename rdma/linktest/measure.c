/* The course of a test: one end measures, and tells the other what to answer. */
#include "base/xalloc.h"
#include "rdma/linktest/linktest.h"
#include "rdma/linktest/protocol.h"

#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#define NS_PER_MS 1000000
#define MIN_ROUNDS 5
#define MAX_ROUNDS 100000
#define LOOPBACK_SIZE 65536
#define TOKEN_WORDS 4

enum order { ORDER_END, ORDER_ECHO, ORDER_DRAIN };

int64_t linktest_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

static int open_end(struct end *end, size_t capacity, struct error *err)
{
    size_t stride = roundup(capacity, (size_t)getpagesize());

    end->capacity = capacity;
    end->out = mmap(NULL, 2 * stride, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (end->out == MAP_FAILED)
        return error_set(err, errno, "cannot get memory for messages of %zu bytes: %m", capacity);
    end->in = end->out + stride;
    return end->transport->open ? end->transport->open(end, err) : 0;
}

/* The token, and then the size of the largest message. */
static struct note greeting(const char *token, size_t capacity)
{
    struct note note = { .words[TOKEN_WORDS] = capacity };

    for (size_t i = 0; token[i] && i < TOKEN_WORDS * sizeof(uint64_t); i++)
        note.words[i / 8] = note.words[i / 8] << 8 | (uint8_t)token[i];
    return note;
}

static int give_order(struct end *end, enum order order, size_t size, uint64_t duration_ms,
                      struct error *err)
{
    struct note note = { .words = { order, size, duration_ms } };

    end->watch(duration_ms);
    end->in[size - 1] = 0;
    return note_send(end->fd, &note, err) < 0 ? error_result(err)
                                              : note_receive(end->fd, &note, err);
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

    return (first > second) - (first < second);
}

static int measure_latency(struct end *end, size_t size, uint64_t duration_ms, double *latency_us,
                           struct error *err)
{
    AUTO_FREE int64_t *trips_ns = xcalloc(MAX_ROUNDS, sizeof(*trips_ns));
    size_t rounds = 0;

    if (give_order(end, ORDER_ECHO, size, duration_ms, err) < 0)
        return error_result(err);

    int64_t before = linktest_now_ns(), until = before + (int64_t)duration_ms * NS_PER_MS;

    for (uint8_t mark = 0; mark != MARK_LAST; rounds++) {
        bool last = rounds + 1 == MAX_ROUNDS || (rounds + 1 >= MIN_ROUNDS && before >= until);
        uint8_t previous = mark;

        mark = last ? MARK_LAST : 1 + rounds % 2;
        if (end->transport->send(end, size, mark, err) < 0 ||
            end->transport->receive(end, size, previous, err) < 0)
            return error_result(err);

        int64_t now = linktest_now_ns();

        trips_ns[rounds] = now - before;
        before = now;
    }
    qsort(trips_ns, rounds, sizeof(*trips_ns), compare_times);

    int64_t median_ns = trips_ns[rounds / 2];

    *latency_us = (double)median_ns / 2000;
    return 0;
}

static int measure_bandwidth(struct end *end, size_t size, uint64_t duration_ms,
                             double *bytes_per_second, struct error *err)
{
    uint64_t count = 0;

    if (give_order(end, ORDER_DRAIN, size, duration_ms, err) < 0)
        return error_result(err);

    int64_t start = linktest_now_ns();

    if (end->transport->flood(end, size, start + (int64_t)duration_ms * NS_PER_MS, &count, err) < 0)
        return error_result(err);
    *bytes_per_second = 1e9 * (double)(count * size) / (double)(linktest_now_ns() - start);
    return 0;
}

int linktest_measure(struct end *end, const char *token, const uint64_t *sizes, size_t count,
                     uint64_t duration_ms, struct error *err)
{
    size_t capacity = 1;

    for (size_t i = 0; i < count; i++)
        capacity = MAX(capacity, sizes[i]);

    const struct note hello = greeting(token, capacity);

    if (note_send(end->fd, &hello, err) < 0 || open_end(end, capacity, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < count; i++) {
        double latency_us = 0, bytes_per_second = 0;

        if (measure_latency(end, sizes[i], duration_ms, &latency_us, err) < 0 ||
            measure_bandwidth(end, sizes[i], duration_ms, &bytes_per_second, err) < 0)
            return error_prefix(err, "with messages of %ju bytes", (uintmax_t)sizes[i]);
        printf(LINKTEST_SAMPLE "%ju %.3f %.0f\n", (uintmax_t)sizes[i], latency_us,
               bytes_per_second);
    }
    return note_send(end->fd, &(struct note){ .words = { ORDER_END } }, err);
}

static int echo(struct end *end, size_t size, struct error *err)
{
    for (int mark = 0; mark != MARK_LAST;) {
        mark = end->transport->receive(end, size, mark, err);
        if (mark < 0 || end->transport->send(end, size, mark, err) < 0)
            return error_result(err);
    }
    return 0;
}

static int obey(struct end *end, const struct note *order, struct error *err)
{
    size_t size = order->words[1];

    if (size < 1 || size > end->capacity)
        return error_set(err, EPROTO, "a message cannot have %zu bytes", size);
    end->watch(MIN(order->words[2], LINKTEST_MAX_DURATION_MS));
    end->in[size - 1] = 0;
    if (note_send(end->fd, order, err) < 0)
        return error_result(err);
    if (order->words[0] == ORDER_ECHO)
        return echo(end, size, err);
    return end->transport->drain ? end->transport->drain(end, size, err) : 0;
}

int linktest_serve(struct end *end, const char *token, struct error *err)
{
    const struct note expected = greeting(token, 0);
    struct note note;

    if (note_receive(end->fd, &note, err) < 0)
        return error_result(err);
    if (memcmp(note.words, expected.words, TOKEN_WORDS * sizeof(*note.words)) != 0)
        return error_set(err, EACCES, "the caller is not the node that was expected");
    if (note.words[TOKEN_WORDS] < 1 || note.words[TOKEN_WORDS] > LINKTEST_MAX_SIZE)
        return error_set(err, EPROTO, "the messages are too large");

    int result = open_end(end, note.words[TOKEN_WORDS], err);

    while (result == 0 && (result = note_receive(end->fd, &note, err)) == 0 &&
           note.words[0] != ORDER_END)
        result = obey(end, &note, err);
    return result;
}

int linktest_loopback(struct end *end, struct error *err)
{
    if (open_end(end, LOOPBACK_SIZE, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < LOOPBACK_SIZE; i++)
        end->out[i] = (uint8_t)(i % 251);
    if (end->transport->send(end, LOOPBACK_SIZE, MARK_LAST, err) < 0)
        return error_result(err);
    if (memcmp(end->out, end->in, LOOPBACK_SIZE) != 0)
        return error_set(err, EIO, "what was written arrived damaged");
    return 0;
}
