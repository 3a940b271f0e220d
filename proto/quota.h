/*
 * What one user may take of a daemon: connections, relays, memory and time; see docs/limits.md.
 * Each refusal is -EUSERS, which tells a command that nothing was done and that it may try again.
 */
#pragma once
#include "base/map.h"
#include "proto/conn.h"

#include <sys/types.h>

#define QUOTA_CONNECTIONS 4096
#define QUOTA_RELAYS 4096
#define QUOTA_BYTES (512u << 20)
#define QUOTA_REQUESTS_PER_S 10000
#define QUOTA_BURST_S 2
#define QUOTA_LINK_BACKLOG (32 << 20)

struct quota {
    uid_t uid;
    size_t connections, relays;
    size_t bytes;             /* in its connections' buffers and its open requests */
    int64_t busy_until_us;    /* when all that it has asked for is paid off */
    int64_t carried_until_us; /* likewise what it has had a link carry, at a byte each */
};

/* Zeroed is empty. */
struct quotas {
    struct map by_uid;
    size_t connections;
};

struct quota *quota_of(struct quotas *quotas, uid_t uid); /* lasts as long as `quotas` */

/* Counts a request at `now_ms` on the steady clock, or fails. */
int quota_take_request(struct quota *quota, int64_t now_ms, struct error *err);
/* A request that kept the loop busy for long counts as several. */
void quota_charge_time(struct quota *quota, int64_t cpu_us);

/* A link between a node and the head is shared. When it is backed up, its heavy users must wait. */
void quota_charge_link(struct quota *quota, size_t bytes);
bool quota_overloads_link(const struct quota *quota, const struct conn *link);

/* A relay runs outside any job's cgroup. It counts from quota_watch_relay until it is reaped. */
int quota_check_relays(const struct quota *quota, struct error *err);
void quota_watch_relay(struct quota *quota, struct event_base *base, pid_t pid);

/*
 * Counts a new connection and its buffers against its user. If there are too many, it tells the
 * peer and returns NULL, and the caller frees the connection. One that later takes the user over
 * QUOTA_BYTES is reported as closed.
 */
struct tenancy *tenancy_begin(struct quotas *quotas, uid_t uid, struct conn *conn);
/* Before conn_free. `why` is from the `closed` handler, or NULL. Accepts a NULL tenancy. */
void tenancy_end(struct tenancy *tenancy, const char *why);
