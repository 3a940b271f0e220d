/* IPv4 addresses, in host byte order, and MAC addresses. Parsers fail with -EINVAL. */
#pragma once
#include "base/util.h"

struct error;

#define MAC_TEXT_SIZE 18

/* Returned by value, for use in an argument list: printf("%s", ipv4_text(address).text). */
struct address_text {
    char text[24];
};

int ipv4_parse(const char *text, uint32_t *address, struct error *err);
/* "10.10.0.1/16". The address may have host bits set. */
int ipv4_parse_prefix(const char *text, uint32_t *address, unsigned *prefix_length,
                      struct error *err);
struct address_text ipv4_text(uint32_t address);

static inline uint32_t ipv4_mask(unsigned prefix_length)
{
    return prefix_length == 0 ? 0 : UINT32_MAX << (32 - prefix_length);
}

static inline bool ipv4_in_subnet(uint32_t address, uint32_t subnet, unsigned prefix_length)
{
    return ((address ^ subnet) & ipv4_mask(prefix_length)) == 0;
}

/* Takes 02:00:5e:00:00:0a, 2:0:5E:0:0:A, 02-00-5E-00-00-0A, 0200.5e00.000a and 02005e00000a. */
int mac_parse_number(const char *text, uint64_t *number, struct error *err);
/* The same, and writes it in the first of those forms. */
int mac_parse(const char *text, char mac[MAC_TEXT_SIZE], struct error *err);
struct address_text mac_text(uint64_t number);
