/* libpmix cannot take over a socket that already listens, so its clients' bytes are copied. */
#include "base/error.h"
#include "base/fs.h"
#include "base/xalloc.h"
#include "launch/pmix/host.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>

#define PAUSE_MS 100

struct bridge {
    int fd; /* the listening socket, or one client's */
    uint16_t port;
};

static int start_thread(void *(*run)(void *), struct bridge bridge)
{
    struct bridge *copy = xmemdup(&bridge, sizeof(bridge));
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, copy);

    if (failure) {
        free(copy);
        close(bridge.fd);
        return -failure;
    }
    pthread_detach(thread);
    return 0;
}

static bool copy_some(int from, int to)
{
    char bytes[16384];
    ssize_t n = read(from, bytes, sizeof(bytes));

    return n > 0 && fs_write_all(to, bytes, n) == 0;
}

static void *serve_client(void *arg)
{
    AUTO_FREE struct bridge *bridge = arg;
    AUTO_CLOSE int client = bridge->fd;
    AUTO_CLOSE int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(bridge->port),
        .sin_addr = { htonl(INADDR_LOOPBACK) },
    };
    struct pollfd ends[] = { { .fd = client, .events = POLLIN },
                             { .fd = server, .events = POLLIN } };

    /* libpmix stops everything to wait for a new client's first words, so those must be there. */
    if (poll(ends, 1, -1) < 0 || connect(server, (struct sockaddr *)&address, sizeof(address)) < 0)
        return NULL;
    for (size_t i = 0; i < 2; i++)
        setsockopt(ends[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    while (poll(ends, 2, -1) > 0) {
        if ((ends[0].revents && !copy_some(client, server)) ||
            (ends[1].revents && !copy_some(server, client)))
            break;
    }
    return NULL;
}

static void *accept_clients(void *arg)
{
    AUTO_FREE struct bridge *bridge = arg;

    while (poll(&(struct pollfd){ .fd = bridge->fd, .events = POLLIN }, 1, -1) > 0) {
        int client = accept4(bridge->fd, NULL, NULL, SOCK_CLOEXEC);

        if (client < 0 || start_thread(serve_client, (struct bridge){ client, bridge->port }) < 0)
            poll(NULL, 0, PAUSE_MS);
    }
    return NULL;
}

int bridge_start(int listening, uint16_t port, struct error *err)
{
    int result = start_thread(accept_clients, (struct bridge){ listening, port });

    return result < 0 ? error_set(err, -result, "cannot start a thread: %s", strerror(-result)) : 0;
}
