#include "base/address.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/xalloc.h"

#include <arpa/inet.h>
#include <stdio.h>

#define MAC_DIGITS 12

int ipv4_parse(const char *text, uint32_t *address, struct error *err)
{
    struct in_addr parsed;

    if (inet_pton(AF_INET, text, &parsed) != 1) {
        error_record(err, EINVAL, "'%s' is not an IPv4 address", text);
        return error_hint(err, "write four numbers with no leading zeros, such as 10.10.0.1");
    }
    *address = ntohl(parsed.s_addr);
    return 0;
}

int ipv4_parse_prefix(const char *text, uint32_t *address, unsigned *prefix_length,
                      struct error *err)
{
    size_t length = strcspn(text, "/");
    AUTO_FREE char *first = xstrndup(text, length);
    uint64_t bits = 0;

    if (!text[length] || units_parse_uint(text + length + 1, 0, 32, &bits, err) < 0 ||
        ipv4_parse(first, address, err) < 0) {
        error_record(err, EINVAL, "'%s' is not an IPv4 subnet", text);
        return error_hint(err, "write an address and a prefix length, such as 10.10.0.0/16");
    }
    *prefix_length = (unsigned)bits;
    return 0;
}

struct address_text ipv4_text(uint32_t address)
{
    struct address_text out;

    snprintf(out.text, sizeof(out.text), "%u.%u.%u.%u", address >> 24, (address >> 16) & 0xff,
             (address >> 8) & 0xff, address & 0xff);
    return out;
}

/* Reads hexadecimal groups of equal weight. Only in six groups may leading zeros be left out. */
static bool read_groups(const char *text, size_t groups, uint64_t *number)
{
    size_t width = MAC_DIGITS / groups;

    *number = 0;
    for (size_t i = 0; i < groups; i++) {
        size_t digits = strspn(text, "0123456789abcdefABCDEF");
        bool separated = text[digits] && strchr(":-.", text[digits]);

        if (digits != width && !(groups == 6 && digits == 1))
            return false;
        if (i + 1 < groups ? !separated : text[digits] != '\0')
            return false;
        *number = *number << (4 * width) | strtoull(text, NULL, 16);
        text += digits + 1;
    }
    return true;
}

int mac_parse_number(const char *text, uint64_t *number, struct error *err)
{
    if (read_groups(text, 6, number) || read_groups(text, 3, number) ||
        read_groups(text, 2, number) || read_groups(text, 1, number))
        return 0;
    error_record(err, EINVAL, "'%s' is not a MAC address", text);
    return error_hint(err, "write six bytes, such as 02:00:5e:10:00:01");
}

int mac_parse(const char *text, char mac[MAC_TEXT_SIZE], struct error *err)
{
    uint64_t number;
    int result = mac_parse_number(text, &number, err);

    if (result == 0)
        text_copy(mac, MAC_TEXT_SIZE, mac_text(number).text);
    return result;
}

struct address_text mac_text(uint64_t number)
{
    struct address_text out;
    uint8_t b[6];

    for (size_t i = 0; i < sizeof(b); i++)
        b[i] = (uint8_t)(number >> (40 - 8 * i));
    snprintf(out.text, sizeof(out.text), "%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3],
             b[4], b[5]);
    return out;
}
