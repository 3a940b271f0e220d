/* load: thousands of nodes and users in one process, for bench/scale. */
#include "base/error.h"
#include "base/units.h"
#include "bench/load/load.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

int load_count(const struct invocation *call, size_t index, uint64_t max, uint64_t *count,
               struct error *err)
{
    return units_parse_uint(call->argv[index], 1, max, count, err);
}

int load_dial(size_t node, uint16_t port, uint16_t head_port)
{
    const struct sockaddr_in from = { .sin_family = AF_INET,
                                      .sin_port = htons(port),
                                      .sin_addr = { htonl(LOAD_FIRST_ADDRESS + node) } };
    const struct sockaddr_in to = { .sin_family = AF_INET,
                                    .sin_port = htons(head_port),
                                    .sin_addr = { htonl(LOAD_HEAD) } };
    const struct linger reset = { .l_onoff = 1 };
    const int on = 1;
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof(on)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)) < 0 ||
        bind(fd, (const void *)&from, sizeof(from)) < 0 ||
        (connect(fd, (const void *)&to, sizeof(to)) < 0 && errno != EINPROGRESS))
        return -1;
    return take_fd(&fd);
}

static const struct command load = {
    .name = "load",
    .summary = "Simulate nodes and users against a head in a network namespace of its own.",
    .example = "load submit 100000 1000 1000",
    .subcommands = COMMAND_LIST(&nodes_command, &submit_command, &netboot_command),
};

int main(int argc, char **argv)
{
    return command_main(&load, argc, argv);
}
