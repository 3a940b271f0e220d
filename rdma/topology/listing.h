/* Reads what ibnetdiscover prints: its topology file, or the list of ports that -p gives. */
#pragma once
#include "proto/subnet.pb-c.h"

struct error;

#define SUBNET_MAX_LISTING_SIZE (256 << 20)

/* `text` is UTF-8, and is cut up. A cause starts with "line N: " if it is about one. */
int subnet_read_listing(char *text, Pb__IbSubnet **out, struct error *err);
