/* The addresses and routes of links, of both IP versions. */
#pragma once
#include "netfabric/session.h"
#include "proto/network.pb-c.h"

/* Each is text: "10.0.0.2/16". They replace what is there. */
int addresses_add(const struct session *session, struct rtnl_link *link, const char *address,
                  struct error *err);
int addresses_add_route(const struct session *session, struct rtnl_link *link, const char *subnet,
                        const char *gateway, struct error *err);

/* Removes the link's lasting, global addresses, except those of `keep`, which may be NULL. */
int addresses_prune(const struct session *session, struct rtnl_link *link,
                    const Pb__LinkSetup *keep, struct error *err);

/* Removes the routes that addresses_add_route() made, except those of `keep`. */
int addresses_prune_routes(const struct session *session, const Pb__NetworkSetup *keep,
                           struct error *err);
