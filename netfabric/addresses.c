#include "netfabric/addresses.h"

#include "base/ip.h"

#include <netlink/route/addr.h>
#include <netlink/route/route.h>

/* Marks a route as Drover's. Linux and the routing daemons use no such number. */
#define OWN_PROTOCOL 68

#define AUTO_NL_ADDRESS AUTO(put_address)
#define AUTO_CACHE AUTO(free_cache)

static void put_address(struct nl_addr **address)
{
    nl_addr_put(*address);
}

static void free_cache(struct nl_cache **cache)
{
    nl_cache_free(*cache);
}

static struct nl_addr *build_address(const struct ip_address *address)
{
    struct nl_addr *built = nl_addr_build(address->family, address->bytes, ip_size(address));

    if (!built)
        abort();
    nl_addr_set_prefixlen(built, (int)address->prefix_length);
    return built;
}

/* Whether the kernel's address is that of the text, which has a prefix length or not. */
static bool is_same(struct nl_addr *address, const char *text)
{
    struct ip_address own = { 0 }, other;
    struct error ignored;

    if (!address || nl_addr_get_len(address) > sizeof(own.bytes) ||
        (strchr(text, '/') ? ip_parse_prefix : ip_parse)(text, &other, &ignored) < 0)
        return false;
    own.family = nl_addr_get_family(address);
    memcpy(own.bytes, nl_addr_get_binary_addr(address), nl_addr_get_len(address));
    return ip_equal(&own, &other) && nl_addr_get_prefixlen(address) == other.prefix_length;
}

static struct ip_address broadcast_of(const struct ip_address *address)
{
    struct ip_address broadcast = ip_subnet_of(address);

    ip_add(&broadcast, UINT32_MAX >> address->prefix_length);
    broadcast.prefix_length = 32;
    return broadcast;
}

int addresses_add(const struct session *session, struct rtnl_link *link, const char *address,
                  struct error *err)
{
    struct ip_address parsed;

    if (ip_parse_prefix(address, &parsed, err) < 0)
        return error_result(err);

    struct rtnl_addr *request = rtnl_addr_alloc();
    AUTO_NL_ADDRESS struct nl_addr *local = build_address(&parsed);

    if (!request)
        abort();
    rtnl_addr_set_ifindex(request, rtnl_link_get_ifindex(link));
    rtnl_addr_set_local(request, local);
    if (parsed.family == AF_INET6) {
        /* The configuration has no duplicates, and nothing could bind to it for a second. */
        rtnl_addr_set_flags(request, IFA_F_NODAD);
    } else if (parsed.prefix_length < 31) {
        struct ip_address all = broadcast_of(&parsed);
        AUTO_NL_ADDRESS struct nl_addr *broadcast = build_address(&all);

        rtnl_addr_set_broadcast(request, broadcast);
    }

    int code = rtnl_addr_add(session->socket, request, NLM_F_REPLACE);

    rtnl_addr_put(request);
    if (code < 0)
        return error_set(err, EIO, "cannot give %s the address %s: %s", rtnl_link_get_name(link),
                         address, nl_geterror(code));
    return 0;
}

int addresses_add_route(const struct session *session, struct rtnl_link *link, const char *subnet,
                        const char *gateway, struct error *err)
{
    struct ip_address parsed_to, parsed_via;

    if (ip_parse_prefix(subnet, &parsed_to, err) < 0 || ip_parse(gateway, &parsed_via, err) < 0)
        return error_result(err);

    AUTO_NL_ADDRESS struct nl_addr *to = build_address(&parsed_to);
    AUTO_NL_ADDRESS struct nl_addr *via = build_address(&parsed_via);
    struct rtnl_route *route = rtnl_route_alloc();
    struct rtnl_nexthop *hop = rtnl_route_nh_alloc();

    if (!route || !hop)
        abort();
    rtnl_route_nh_set_ifindex(hop, rtnl_link_get_ifindex(link));
    rtnl_route_nh_set_gateway(hop, via);
    rtnl_route_set_dst(route, to);
    rtnl_route_set_protocol(route, OWN_PROTOCOL);
    rtnl_route_add_nexthop(route, hop);

    int code = rtnl_route_add(session->socket, route, NLM_F_REPLACE);

    rtnl_route_put(route);
    if (code < 0)
        return error_set(err, EIO, "cannot route %s through %s on %s: %s", subnet, gateway,
                         rtnl_link_get_name(link), nl_geterror(code));
    return 0;
}

static bool keeps_address(const Pb__LinkSetup *keep, struct rtnl_addr *address)
{
    for (size_t i = 0; keep && i < keep->n_addresses; i++) {
        if (is_same(rtnl_addr_get_local(address), keep->addresses[i]))
            return true;
    }
    return rtnl_addr_get_scope(address) != RT_SCOPE_UNIVERSE ||
           !(rtnl_addr_get_flags(address) & IFA_F_PERMANENT);
}

int addresses_prune(const struct session *session, struct rtnl_link *link,
                    const Pb__LinkSetup *keep, struct error *err)
{
    AUTO_CACHE struct nl_cache *all = NULL;
    int code = rtnl_addr_alloc_cache(session->socket, &all);

    if (code < 0)
        return error_set(err, EIO, "cannot list the addresses: %s", nl_geterror(code));
    FOR_EACH_IN_CACHE(struct rtnl_addr, address, all)
    {
        if (rtnl_addr_get_ifindex(address) != rtnl_link_get_ifindex(link) ||
            keeps_address(keep, address))
            continue;
        code = rtnl_addr_delete(session->socket, address, 0);
        /* One takes with it the others of its subnet. */
        if (code < 0 && code != -NLE_NOADDR)
            return error_set(err, EIO, "cannot take an address from %s: %s",
                             rtnl_link_get_name(link), nl_geterror(code));
    }
    return 0;
}

static bool keeps_route(const struct session *session, const Pb__NetworkSetup *keep,
                        struct rtnl_route *route)
{
    struct rtnl_nexthop *hop = rtnl_route_nexthop_n(route, 0);

    for (size_t i = 0; hop && i < keep->n_links; i++) {
        const Pb__LinkSetup *setup = keep->links[i];
        struct rtnl_link *link = session_find(session, setup->name);

        if (!link || rtnl_link_get_ifindex(link) != rtnl_route_nh_get_ifindex(hop))
            continue;
        for (size_t j = 0; j < setup->n_routes; j++) {
            if (is_same(rtnl_route_get_dst(route), setup->routes[j]->subnet) &&
                is_same(rtnl_route_nh_get_gateway(hop), setup->routes[j]->gateway))
                return true;
        }
    }
    return false;
}

int addresses_prune_routes(const struct session *session, const Pb__NetworkSetup *keep,
                           struct error *err)
{
    AUTO_CACHE struct nl_cache *all = NULL;
    int code = rtnl_route_alloc_cache(session->socket, AF_UNSPEC, 0, &all);

    if (code < 0)
        return error_set(err, EIO, "cannot list the routes: %s", nl_geterror(code));
    FOR_EACH_IN_CACHE(struct rtnl_route, route, all)
    {
        if (rtnl_route_get_protocol(route) != OWN_PROTOCOL || keeps_route(session, keep, route))
            continue;
        /* The kernel reports a dead link in flags that it refuses to be given. */
        rtnl_route_unset_flags(route, RTNH_F_LINKDOWN | RTNH_F_DEAD);
        code = rtnl_route_delete(session->socket, route, 0);
        if (code < 0 && code != -NLE_OBJ_NOTFOUND)
            return error_set(err, EIO, "cannot remove a route: %s", nl_geterror(code));
    }
    return 0;
}
