/* Machines that are switched on together: each gets its address by DHCP, and then its boot script.
 */
#include "base/address.h"
#include "base/clock.h"
#include "base/daemon.h"
#include "base/error.h"
#include "base/site.h"
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "bench/load/load.h"

#include <event2/event.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <netpacket/packet.h>
#include <stdio.h>

/* Like firmware, a machine asks again after 1, 2, 4 and 8 s, and then gives up. */
#define FIRST_WAIT_MS 1000
#define DHCP_TRIES 5
#define DEADLINE_MS 120000
#define DHCP_COOKIE 0x63825363

enum { DISCOVER = 1, OFFER = 2, REQUEST = 3, ACK = 5 };
enum { OPTION_ADDRESS = 50, OPTION_TYPE = 53, OPTION_SERVER = 54, OPTION_END = 255 };

/* RFC 2131, in UDP and IP. */
struct dhcp_packet {
    struct iphdr ip;
    struct udphdr udp;
    uint8_t operation, hardware_type, hardware_size, hops;
    uint32_t transaction;
    uint16_t seconds, flags;
    uint32_t client, offered, server, relay;
    uint8_t mac[16], names[192];
    uint32_t cookie;
    uint8_t options[312];
};

struct machine {
    struct rack *rack;
    uint32_t index;
    uint8_t asking; /* DISCOVER, REQUEST, or 0 once it has its address */
    int tries;
    struct event *timer;
    struct strbuf script;
};

struct rack {
    struct event_base *base;
    struct sockaddr_ll everyone;
    int wire;
    struct machine *machines;
    size_t count, n_done, n_booted, n_repeats;
};

static void finish(struct machine *machine, bool booted)
{
    machine->asking = 0;
    machine->rack->n_booted += booted;
    if (++machine->rack->n_done == machine->rack->count)
        event_base_loopbreak(machine->rack->base);
}

static uint16_t checksum(const struct iphdr *header)
{
    uint16_t words[sizeof(*header) / 2];
    uint32_t sum = 0;

    memcpy(words, header, sizeof(words));
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        sum += words[i];
    sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t) ~(sum + (sum >> 16));
}

static uint8_t *add_option(uint8_t *at, uint8_t code, const void *value, uint8_t size)
{
    *at++ = code;
    *at++ = size;
    return mempcpy(at, value, size);
}

static void ask(struct machine *machine)
{
    const struct rack *rack = machine->rack;
    const uint64_t mac = htobe64((LOAD_FIRST_MAC + machine->index) << 16);
    const uint32_t own = htonl(LOAD_FIRST_ADDRESS + machine->index), head = htonl(LOAD_HEAD);
    struct dhcp_packet packet = {
        .ip = { .version = 4, .ihl = 5, .ttl = 64, .protocol = IPPROTO_UDP, .daddr = ~0U },
        .udp = { .source = htons(68), .dest = htons(67) },
        .operation = 1,
        .hardware_type = 1,
        .hardware_size = ETH_ALEN,
        .transaction = machine->index,
        .flags = htons(0x8000), /* answer by broadcast */
        .cookie = htonl(DHCP_COOKIE),
    };
    uint8_t *at = add_option(packet.options, OPTION_TYPE, &machine->asking, 1);

    if (machine->asking == REQUEST)
        at = add_option(add_option(at, OPTION_ADDRESS, &own, 4), OPTION_SERVER, &head, 4);
    *at = OPTION_END;
    memcpy(packet.mac, &mac, ETH_ALEN);
    packet.ip.tot_len = htons(sizeof(packet));
    packet.udp.len = htons(sizeof(packet) - sizeof(packet.ip));
    packet.ip.check = checksum(&packet.ip);
    sendto(rack->wire, &packet, sizeof(packet), 0, (const void *)&rack->everyone,
           sizeof(rack->everyone));
    evtimer_add(machine->timer, TIMEVAL_MS(FIRST_WAIT_MS << machine->tries));
}

static void on_silence(UNUSED int fd, UNUSED short what, void *arg)
{
    struct machine *machine = arg;

    machine->rack->n_repeats++;
    if (++machine->tries < DHCP_TRIES)
        ask(machine);
    else
        finish(machine, false);
}

static void on_script(int fd, UNUSED short what, void *arg)
{
    struct machine *machine = arg;
    char block[4096];
    ssize_t size = read(fd, block, sizeof(block));

    if (size > 0) {
        strbuf_add(&machine->script, block, size);
        event_base_once(machine->rack->base, fd, EV_READ, on_script, machine, NULL);
        return;
    }
    close(fd);
    finish(machine, strstr(strbuf_text(&machine->script), "\nkernel ") != NULL);
}

static void on_connected(int fd, UNUSED short what, void *arg)
{
    struct machine *machine = arg;

    dprintf(fd,
            "GET /boot/script?mac=%s&card=01:1a:f4:10:00 HTTP/1.1\r\nHost: head\r\n"
            "Connection: close\r\n\r\n",
            mac_text(LOAD_FIRST_MAC + machine->index).text);
    event_base_once(machine->rack->base, fd, EV_READ, on_script, machine, NULL);
}

static void fetch_script(struct machine *machine)
{
    int fd = load_dial(machine->index, 0, SITE_PORT_BOOT);

    machine->asking = 0;
    evtimer_del(machine->timer);
    if (fd < 0)
        finish(machine, false);
    else
        event_base_once(machine->rack->base, fd, EV_WRITE, on_connected, machine, NULL);
}

static uint8_t message_type(const struct dhcp_packet *packet)
{
    for (size_t at = 0; at + 2 < sizeof(packet->options); at += 2 + packet->options[at + 1]) {
        if (packet->options[at] == OPTION_TYPE)
            return packet->options[at + 2];
    }
    return 0;
}

static void on_packet(int fd, UNUSED short what, void *arg)
{
    struct rack *rack = arg;
    struct dhcp_packet packet = { 0 };

    if (recv(fd, &packet, sizeof(packet), MSG_DONTWAIT) < 0 || packet.udp.dest != htons(68) ||
        packet.transaction >= rack->count ||
        packet.offered != htonl(LOAD_FIRST_ADDRESS + packet.transaction))
        return;

    struct machine *machine = &rack->machines[packet.transaction];

    if (machine->asking == DISCOVER && message_type(&packet) == OFFER) {
        machine->asking = REQUEST;
        machine->tries = 0;
        ask(machine);
    } else if (machine->asking == REQUEST && message_type(&packet) == ACK) {
        fetch_script(machine);
    }
}

static int open_wire(struct rack *rack, const char *interface, struct error *err)
{
    const int room = 64 << 20; /* each real machine has a buffer of its own */

    rack->everyone = (struct sockaddr_ll){ .sll_family = AF_PACKET,
                                           .sll_protocol = htons(ETH_P_IP),
                                           .sll_ifindex = (int)if_nametoindex(interface),
                                           .sll_halen = ETH_ALEN,
                                           .sll_addr = { 255, 255, 255, 255, 255, 255 } };
    if (!rack->everyone.sll_ifindex)
        return error_set(err, ENODEV, "there is no interface '%s'", interface);
    rack->wire = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (rack->wire < 0 || bind(rack->wire, (void *)&rack->everyone, sizeof(rack->everyone)) < 0)
        return error_set(err, errno, "cannot use %s: %m", interface);
    setsockopt(rack->wire, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room));
    return 0;
}

static int run(const struct invocation *call, struct error *err)
{
    static struct rack rack;
    uint64_t count = 0;

    if (load_count(call, 0, LOAD_MAX_NODES, &count, err) < 0 ||
        open_wire(&rack, call->argv[1], err) < 0)
        return error_result(err);
    rack.base = daemon_loop_new();
    rack.count = count;
    rack.machines = xcalloc(count, sizeof(*rack.machines));
    event_add(event_new(rack.base, rack.wire, EV_READ | EV_PERSIST, on_packet, &rack), NULL);
    for (uint32_t i = 0; i < count; i++) {
        struct machine *machine = &rack.machines[i];

        *machine = (struct machine){ .rack = &rack, .index = i, .asking = DISCOVER };
        machine->timer = evtimer_new(rack.base, on_silence, machine);
        ask(machine);
    }
    event_base_loopexit(rack.base, TIMEVAL_MS(DEADLINE_MS));
    event_base_dispatch(rack.base);
    printf("%zu %zu\n", rack.n_booted, rack.n_repeats);
    return 0;
}

const struct command netboot_command = {
    .name = "netboot",
    .usage = "COUNT INTERFACE",
    .summary = "Ask for addresses and boot scripts, all at once.\n"
               "Prints how many got both, and how many DHCP messages had to be sent again.",
    .example = "load netboot 1000 rack",
    .min_args = 2,
    .max_args = 2,
    .run = run,
};
