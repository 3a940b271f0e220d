/* The kernel's NBD devices, set up through netlink. The kernel keeps its own hold on `socket`. */
#pragma once
#include "images/hash.h"

/* Makes a read-only device that lasts until its last user closes it, and returns its number. */
int nbd_connect(const struct hash *digest, uint64_t size, int socket, struct error *err);

/*
 * Offers a device a socket in place of a dead one. If the kernel has not yet noticed that the old
 * one is dead, it drops the new one. Fails with -ENODEV if the device no longer has that image.
 */
int nbd_reconnect(const struct hash *digest, int number, int socket, struct error *err);
