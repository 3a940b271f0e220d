/* A netlink socket and the kernel's list of links, for the files of this folder. */
#pragma once
#include "base/error.h"

#include <netlink/route/link.h>

struct session {
    struct nl_sock *socket;
    struct nl_cache *links;
};

#define AUTO_SESSION AUTO(session_close)

int session_open(struct session *session, struct error *err);
void session_close(struct session *session);
/* Reads the list again, after which no link from before is valid. */
int session_refresh(struct session *session, struct error *err);

#define FOR_EACH_IN_CACHE(type, item, cache)                                                       \
    for (__typeof__(type) *(item) = (type *)nl_cache_get_first(cache); item;                       \
         (item) = (type *)nl_cache_get_next((struct nl_object *)(item)))
#define FOR_EACH_LINK(link, session) FOR_EACH_IN_CACHE(struct rtnl_link, link, (session)->links)

/* The session owns the result, which is NULL if there is none. */
struct rtnl_link *session_find(const struct session *session, const char *name);

/* What is NULL or 0 stays as it is. */
struct link_change {
    const char *name; /* "eth%d" takes the first that is free */
    const char *alias;
    unsigned mtu;
    int master; /* an index, or LINK_NO_MASTER */
    bool up, down;
};

#define LINK_NO_MASTER (-1)

/* These return libnl's code. */
int session_change(const struct session *session, struct rtnl_link *link,
                   const struct link_change *change);
int session_rename(const struct session *session, struct rtnl_link *link, const char *name);
