/* The two ends of a test, and what TCP and verbs each have to do for them. */
#pragma once
#include "base/error.h"

#define NOTE_WORDS 8

/* What the ends tell each other, over TCP. */
struct note {
    uint64_t words[NOTE_WORDS];
    char failure[256]; /* if it is not empty, the sender has given up */
};

int note_send(int fd, const struct note *note, struct error *err);
int note_receive(int fd, struct note *note, struct error *err);

struct verbs_address {
    const char *device;
    uint64_t port, gid_index, pkey_index;
};

struct end {
    int fd; /* to the other; -1 in a loopback */
    struct verbs_address address;
    const struct transport *transport;
    uint8_t *out, *in; /* each of `capacity` bytes */
    size_t capacity;
    struct verbs *verbs;
    /* Ends the program with a failure, unless it is called again within that time and a margin. */
    void (*watch)(uint64_t duration_ms);
};

/* A message's last byte is its mark, which is never 0 and differs from the one before. */
#define MARK_LAST 255

struct transport {
    int (*open)(struct end *end, struct error *err); /* may be NULL */
    int (*send)(struct end *end, size_t size, uint8_t mark, struct error *err);
    /* Returns the mark of the next message. */
    int (*receive)(struct end *end, size_t size, uint8_t previous, struct error *err);
    /* Sends messages until then, and waits until they have all arrived. Adds them to *count. */
    int (*flood)(struct end *end, size_t size, int64_t until_ns, uint64_t *count,
                 struct error *err);
    int (*drain)(struct end *end, size_t size,
                 struct error *err); /* the other end of that; or NULL */
};

extern const struct transport tcp_transport, verbs_transport;

int64_t linktest_now_ns(void);

int linktest_measure(struct end *end, const char *token, const uint64_t *sizes, size_t count,
                     uint64_t duration_ms, struct error *err);
int linktest_serve(struct end *end, const char *token, struct error *err);
int linktest_loopback(struct end *end, struct error *err);
