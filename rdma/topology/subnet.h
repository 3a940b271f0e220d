/* Builds an InfiniBand subnet, and looks things up in one. message_free() frees a subnet. */
#pragma once
#include "base/map.h"
#include "proto/subnet.pb-c.h"

/* A subnet with its indexes. It does not own the subnet. */
struct subnet {
    Pb__IbSubnet *all;
    struct map devices; /* by GUID */
    struct map links;   /* by each of their ports */
};

#define AUTO_SUBNET AUTO(subnet_close)

/* Whether each link has two ends, on devices that are listed. All else here relies on that. */
bool subnet_is_whole(const Pb__IbSubnet *all);

struct subnet subnet_open(Pb__IbSubnet *all);
void subnet_close(struct subnet *subnet);
Pb__IbSubnet *subnet_new(void);

Pb__IbDevice *subnet_device(const struct subnet *subnet, uint64_t guid);         /* or NULL */
Pb__IbLink *subnet_link_at(const struct subnet *subnet, const Pb__IbPort *port); /* or NULL */
bool subnet_is_switch(const struct subnet *subnet, const Pb__IbPort *port);

/* Gives the device that has this GUID already, if there is one. */
Pb__IbDevice *subnet_add_device(struct subnet *subnet, uint64_t guid, Pb__IbDevice__Kind kind,
                                const char *description);

/*
 * Copies the ports without their counters. Both devices must be there. A scan meets each link from
 * both ends: the second time gives the same link.
 */
Pb__IbLink *subnet_add_link(struct subnet *subnet, const Pb__IbPort *a, const Pb__IbPort *b,
                            unsigned width, const char *speed);
void subnet_add_error(Pb__IbPort *port, const char *name, uint64_t value);

/* What people call it: "leaf1" for "MF0;leaf1:MQM9700/U1". The caller frees it. */
char *subnet_device_name(const Pb__IbDevice *device);
/* "leaf1 port 3". The caller frees it. */
char *subnet_port_name(const struct subnet *subnet, const Pb__IbPort *port);
