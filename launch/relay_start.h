/* What a daemon does when a local user sends RelayOpen. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

struct error;

/*
 * Starts the root of a step's relays as that user, in a session of its own. It gets a copy of the
 * socket and sends the reply itself, so on success the caller only closes its own copy, and reaps
 * the process some day. Returns the process id, or a negative errno.
 */
pid_t relay_start_root(int socket, uint32_t request_id, uid_t uid, gid_t gid, struct error *err);
