#include "rdma/topology/listing.h"

#include "base/error.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "proto/wire.h"
#include "rdma/rate.h"
#include "rdma/topology/subnet.h"

#include <ctype.h>
#include <inttypes.h>

#define KIND(name) PB__IB_DEVICE__KIND__##name
#define MAX_PORT 255
#define BLANKS " \t"

struct reader {
    struct subnet subnet;
    Pb__IbDevice *device; /* whose ports come next */
    struct map described; /* the devices that had a record of their own */
};

struct rate {
    unsigned width;
    char speed[8];
};

/* Each of these steps over what it names, and any blanks before it, if that comes next. */

static bool take_word(char **at, const char *word)
{
    const char *rest = starts_with(*at + strspn(*at, BLANKS), word);

    if (rest)
        *at += rest - *at;
    return rest != NULL;
}

static bool take_number(char **at, int base, uint64_t *number)
{
    char *start = *at + strspn(*at, BLANKS);

    if (!(base == 16 ? isxdigit : isdigit)((unsigned char)*start))
        return false;
    *number = strtoull(start, at, base);
    return true;
}

static bool take_port_number(char **at, Pb__IbPort *port)
{
    uint64_t number = 0;

    if (!take_number(at, 10, &number) || number > MAX_PORT)
        return false;
    port->number = number;
    return true;
}

/* "S-0002c90300001234", in quotes. */
static bool take_id(char **at, Pb__IbDevice__Kind *kind, uint64_t *guid)
{
    if (take_word(at, "\"S-"))
        *kind = KIND(SWITCH);
    else if (take_word(at, "\"H-"))
        *kind = KIND(ADAPTER);
    else if (take_word(at, "\"R-"))
        *kind = KIND(ROUTER);
    else
        return false;
    return take_number(at, 16, guid) && take_word(at, "\"");
}

/* "[3]", then perhaps a chassis's own number, "[ext 7]", and the port's GUID in parentheses. */
static bool take_port(char **at, Pb__IbPort *port)
{
    uint64_t ignored;

    return take_word(at, "[") && take_port_number(at, port) && take_word(at, "]") &&
           (!take_word(at, "[ext") || (take_number(at, 10, &ignored) && take_word(at, "]"))) &&
           (!take_word(at, "(") || (take_number(at, 16, &port->guid) && take_word(at, ")")));
}

/* "4xEDR" or "4x EDR". A speed that is not known stays empty. */
static bool take_rate(char **at, struct rate *rate)
{
    uint64_t width = 0;

    if (!take_number(at, 10, &width) || width > 12 || !take_word(at, "x"))
        return false;
    *at += strspn(*at, BLANKS);

    size_t length = strcspn(*at, BLANKS);
    AUTO_FREE char *speed = xstrndup(*at, length);

    *at += length;
    rate->width = width;
    text_copy(rate->speed, sizeof(rate->speed), ib_rate_gbps(1, speed) > 0 ? speed : "");
    return true;
}

/* Cuts out what is between the first quote and the last, and steps past it. */
static const char *cut_description(char **at)
{
    char *open = strchr(*at, '"'), *close = strrchr(*at, '"');

    if (open == close)
        return "";
    *close = '\0';
    *at = close + 1;
    return open + 1;
}

static void note_lid(Pb__IbDevice *device, char *text)
{
    char *at = strstr(text, "lid ");
    uint64_t lid = 0;

    if (!device->lid && at && take_word(&at, "lid") && take_number(&at, 10, &lid))
        device->lid = (uint16_t)lid;
}

/* Switch 36 "S-GUID" # "DESCRIPTION" enhanced port 0 lid 1 lmc 0 */
static bool read_device(struct reader *reader, char *at)
{
    Pb__IbDevice__Kind kind;
    uint64_t ports = 0, guid = 0;

    if (!take_number(&at, 10, &ports) || ports > MAX_PORT || !take_id(&at, &kind, &guid))
        return false;
    reader->device = subnet_add_device(&reader->subnet, guid, kind, cut_description(&at));
    reader->device->ports = ports;
    note_lid(reader->device, at);
    map_put_id(&reader->described, guid, reader->device);
    return true;
}

/* [1] "H-GUID"[1](GUID) # "DESCRIPTION" lid 4 4xEDR */
static bool read_cable(struct reader *reader, char *at)
{
    Pb__IbPort near = PB__IB_PORT__INIT, far = PB__IB_PORT__INIT;
    Pb__IbDevice__Kind kind;
    struct rate rate = { 0 };

    if (!reader->device || !take_port(&at, &near) || !take_id(&at, &kind, &far.device) ||
        !take_port(&at, &far))
        return false;
    near.device = reader->device->guid;
    if (take_word(&at, "#") && starts_with(at + strspn(at, BLANKS), "lid "))
        note_lid(reader->device, at);
    note_lid(subnet_add_device(&reader->subnet, far.device, kind, cut_description(&at)), at);
    while (*at && !take_rate(&at, &rate))
        at += *at != '\0';
    subnet_add_link(&reader->subnet, &near, &far, rate.width, rate.speed);
    return true;
}

struct listed_port {
    Pb__IbDevice__Kind kind;
    uint64_t lid;
    Pb__IbPort port;
};

/* CA LID PORT GUID. An adapter goes by its port's GUID here: the list has no other. */
static bool take_listed_port(char **at, struct listed_port *listed)
{
    if (take_word(at, "SW "))
        listed->kind = KIND(SWITCH);
    else if (take_word(at, "RT "))
        listed->kind = KIND(ROUTER);
    else if (!take_word(at, "CA "))
        return false;
    if (!take_number(at, 10, &listed->lid) || !take_port_number(at, &listed->port) ||
        !take_number(at, 16, &listed->port.device))
        return false;
    listed->port.guid = listed->kind == KIND(SWITCH) ? 0 : listed->port.device;
    return true;
}

static void add_listed(struct reader *reader, const struct listed_port *listed, const char *name)
{
    Pb__IbDevice *device =
        subnet_add_device(&reader->subnet, listed->port.device, listed->kind, name);

    device->lid = (uint16_t)listed->lid;
    map_put_id(&reader->described, device->guid, device);
}

/* PORT 4x EDR - PORT ( 'NEAR' - 'FAR' ), or with nothing plugged in: PORT 4x SDR 'NEAR' */
static bool read_listed(struct reader *reader, char *at)
{
    struct listed_port near = { .kind = KIND(ADAPTER) }, far = near;
    struct rate rate = { 0 };

    if (!take_listed_port(&at, &near) || !(take_rate(&at, &rate) || take_word(&at, "??")))
        return false;

    char *open = strchr(at, '\''), *close = strrchr(at, '\''), *dash = strstr(at, "- ");

    if (open == close)
        return false;
    *close = '\0';
    if (!dash || dash > open) {
        add_listed(reader, &near, open + 1);
        return true;
    }

    char *middle = strstr(open + 1, "' - '");

    at = dash + 1;
    if (!middle || !take_listed_port(&at, &far))
        return false;
    *middle = '\0';
    add_listed(reader, &near, open + 1);
    add_listed(reader, &far, middle + strlen("' - '"));
    subnet_add_link(&reader->subnet, &near.port, &far.port, rate.width, rate.speed);
    return true;
}

/* Comments, the NAME=VALUE lines before a record, the headings of -g, and warnings. */
static bool is_remark(const char *line)
{
    static const char *const starts[] = { "#",       "Chassis ", "Non-Chassis", "Hostname:",
                                          "ibwarn:", "src/",     "DR path " };

    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        if (starts_with(line, starts[i]))
            return true;
    }
    return !*line || line[strspn(line, "abcdefghijklmnopqrstuvwxyz")] == '=';
}

static bool read_line(struct reader *reader, char *line)
{
    if (is_remark(line))
        return true;
    if (*line == '[')
        return read_cable(reader, line);
    if (take_word(&line, "Switch") || take_word(&line, "Ca") || take_word(&line, "Hca") ||
        take_word(&line, "Rt"))
        return read_device(reader, line);
    return read_listed(reader, line);
}

static int read_all(struct reader *reader, char *text, struct error *err)
{
    const Pb__IbSubnet *all = reader->subnet.all;

    for (unsigned number = 1; text; number++) {
        if (!read_line(reader, text_trim(strsep(&text, "\n"))))
            return error_set(err, EINVAL, "line %u: ibnetdiscover prints no such line", number);
    }
    if (all->n_devices == 0)
        return error_set(err, EINVAL, "it lists no switch and no adapter");
    for (size_t i = 0; i < all->n_devices; i++) {
        if (!map_get_id(&reader->described, all->devices[i]->guid))
            return error_set(err, EINVAL,
                             "it is cut short: a link leads to 0x%016" PRIx64
                             ", which has no record",
                             all->devices[i]->guid);
    }
    return 0;
}

int subnet_read_listing(char *text, Pb__IbSubnet **out, struct error *err)
{
    AUTO_MESSAGE Pb__IbSubnet *all = subnet_new();
    struct reader reader = { .subnet = subnet_open(all) };
    int result = read_all(&reader, text, err);

    subnet_close(&reader.subnet);
    map_free(&reader.described, NULL);
    if (result < 0)
        return error_hint(err, "save it with 'ibnetdiscover > FILE'");
    *out = take_ptr(&all);
    return 0;
}
