/* What IP over InfiniBand has beyond other interfaces. `sysfs` is where that is mounted. */
#pragma once
#include "base/util.h"

struct error;

#define IPOIB_ADDRESS_SIZE 20

uint64_t ipoib_guid(const uint8_t address[IPOIB_ADDRESS_SIZE]);
/* The GUID of the port under that interface, or 0 if it is not IPoIB. */
uint64_t ipoib_guid_of(const char *sysfs, const char *name);

/* "datagram" or "connected". */
int ipoib_set_mode(const char *sysfs, const char *name, const char *mode, struct error *err);

/* The kernel names the child. The caller frees *child. */
int ipoib_create_child(const char *sysfs, const char *parent, unsigned pkey, char **child,
                       struct error *err);
int ipoib_delete_child(const char *sysfs, const char *name, struct error *err);
