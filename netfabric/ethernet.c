#include "netfabric/ethernet.h"

#include "base/address.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/strbuf.h"

#include <linux/if.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/route.h>

#define LINK_POLL_US 10000
#define ANY_FREE_NAME "eth%d" /* the kernel fills it in */

struct session {
    struct nl_sock *socket;
    struct nl_cache *links;
};

#define AUTO_SESSION AUTO(session_close)

static void session_close(struct session *session)
{
    nl_cache_free(session->links);
    nl_socket_free(session->socket);
}

static int session_open(struct session *session, struct error *err)
{
    session->socket = nl_socket_alloc();

    int code = session->socket ? nl_connect(session->socket, NETLINK_ROUTE) : -NLE_NOMEM;

    if (code >= 0)
        code = rtnl_link_alloc_cache(session->socket, AF_UNSPEC, &session->links);
    if (code < 0)
        return error_set(err, EIO, "cannot list the network interfaces: %s", nl_geterror(code));
    return 0;
}

static struct address_text link_mac(struct rtnl_link *link)
{
    struct nl_addr *address = rtnl_link_get_addr(link);
    struct address_text mac = { "" };

    if (address)
        nl_addr2str(address, mac.text, sizeof(mac.text));
    return mac;
}

#define FOR_EACH_LINK(link, session)                                                               \
    for (struct rtnl_link * (link) = (struct rtnl_link *)nl_cache_get_first((session)->links);     \
         link; (link) = (struct rtnl_link *)nl_cache_get_next((struct nl_object *)(link)))

/* By its MAC, or by its name if that is empty. The session owns the result. */
static struct rtnl_link *find(const struct session *session, const char *name, const char *mac)
{
    FOR_EACH_LINK(link, session)
    {
        if (is_empty(mac) ? streq(rtnl_link_get_name(link), name) : streq(link_mac(link).text, mac))
            return link;
    }
    return NULL;
}

static int no_such_card(const struct session *session, const char *name, const char *mac,
                        struct error *err)
{
    AUTO_STRBUF struct strbuf cards = { 0 };

    FOR_EACH_LINK(link, session)
    {
        if (!(rtnl_link_get_flags(link) & IFF_LOOPBACK))
            strbuf_printf(&cards, "%s%s %s", cards.length ? ", " : "", rtnl_link_get_name(link),
                          link_mac(link).text);
    }
    error_set(err, ENODEV, "%s: no card has %s%s (found: %s)", name,
              is_empty(mac) ? "this name" : "the MAC ", is_empty(mac) ? "" : mac,
              cards.length ? cards.data : "none");
    return error_hint(err, "correct its 'mac', or add the card's driver and firmware to the image");
}

/* A NULL name and an MTU of 0 leave those alone. Returns libnl's code. */
static int change(const struct session *session, struct rtnl_link *link, const char *name,
                  unsigned mtu, bool up)
{
    struct rtnl_link *changes = rtnl_link_alloc();

    if (!changes)
        return -NLE_NOMEM;
    if (name)
        rtnl_link_set_name(changes, name);
    if (mtu)
        rtnl_link_set_mtu(changes, mtu);
    (up ? rtnl_link_set_flags : rtnl_link_unset_flags)(changes, IFF_UP);

    int code = rtnl_link_change(session->socket, link, changes, 0);

    rtnl_link_put(changes);
    return code;
}

static int rename_link(const struct session *session, struct rtnl_link *link, const char *name,
                       struct error *err)
{
    /* Older kernels rename only an interface that is down. */
    int code = change(session, link, NULL, 0, false);

    if (code >= 0)
        code = change(session, link, name, 0, false);
    if (code < 0)
        return error_set(err, EIO, "cannot rename %s to %s: %s", rtnl_link_get_name(link), name,
                         nl_geterror(code));
    return 0;
}

static int claim_name(const struct session *session, struct rtnl_link *link, const char *name,
                      struct error *err)
{
    struct rtnl_link *holder = find(session, name, NULL);

    if (holder == link)
        return 0;
    if (holder && (rtnl_link_get_flags(holder) & IFF_UP))
        return error_set(err, EBUSY, "cannot name the card %s %s: the card %s is in use under it",
                         link_mac(link).text, name, link_mac(holder).text);
    if (holder && rename_link(session, holder, ANY_FREE_NAME, err) < 0)
        return error_result(err);
    return rename_link(session, link, name, err);
}

static struct nl_addr *build_address(uint32_t address, unsigned prefix_length)
{
    uint32_t bytes = htonl(address);
    struct nl_addr *built = nl_addr_build(AF_INET, &bytes, sizeof(bytes));

    if (!built)
        abort();
    nl_addr_set_prefixlen(built, (int)prefix_length);
    return built;
}

static int add_address(const struct session *session, struct rtnl_link *link,
                       const struct ethernet_plan *plan, struct error *err)
{
    struct rtnl_addr *request = rtnl_addr_alloc();

    if (!request)
        abort();

    struct nl_addr *local = build_address(plan->address, plan->prefix_length);
    struct nl_addr *broadcast = build_address(plan->address | ~ipv4_mask(plan->prefix_length), 32);

    rtnl_addr_set_ifindex(request, rtnl_link_get_ifindex(link));
    rtnl_addr_set_local(request, local);
    if (plan->prefix_length < 31)
        rtnl_addr_set_broadcast(request, broadcast);

    int code = rtnl_addr_add(session->socket, request, NLM_F_REPLACE);

    nl_addr_put(local);
    nl_addr_put(broadcast);
    rtnl_addr_put(request);
    if (code < 0)
        return error_set(err, EIO, "cannot give %s the address %s: %s", plan->name,
                         ipv4_text(plan->address).text, nl_geterror(code));
    return 0;
}

int ethernet_configure(const struct ethernet_plan *plan, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };

    if (session_open(&session, err) < 0)
        return error_result(err);

    struct rtnl_link *link = find(&session, plan->name, plan->mac);

    if (!link)
        return no_such_card(&session, plan->name, plan->mac, err);
    if (claim_name(&session, link, plan->name, err) < 0)
        return error_result(err);

    int code = change(&session, link, NULL, plan->mtu, true);

    if (code < 0 && plan->mtu)
        return error_set(err, EIO, "cannot bring up %s with an MTU of %u: %s", plan->name,
                         plan->mtu, nl_geterror(code));
    if (code < 0)
        return error_set(err, EIO, "cannot bring up %s: %s", plan->name, nl_geterror(code));
    return plan->address ? add_address(&session, link, plan, err) : 0;
}

int ethernet_add_route(const char *name, uint32_t subnet, unsigned prefix_length, uint32_t gateway,
                       struct error *err)
{
    AUTO_SESSION struct session session = { 0 };

    if (session_open(&session, err) < 0)
        return error_result(err);

    struct rtnl_link *link = find(&session, name, NULL);

    if (!link)
        return no_such_card(&session, name, NULL, err);

    struct nl_addr *to = build_address(subnet, prefix_length), *via = build_address(gateway, 32);
    struct rtnl_route *route = rtnl_route_alloc();
    struct rtnl_nexthop *hop = rtnl_route_nh_alloc();

    if (!route || !hop)
        abort();
    rtnl_route_nh_set_ifindex(hop, rtnl_link_get_ifindex(link));
    rtnl_route_nh_set_gateway(hop, via);
    rtnl_route_set_dst(route, to);
    rtnl_route_add_nexthop(route, hop);

    int code = rtnl_route_add(session.socket, route, NLM_F_REPLACE);

    rtnl_route_put(route);
    nl_addr_put(to);
    nl_addr_put(via);
    if (code < 0)
        return error_set(err, EIO, "cannot route %s/%u through %s on %s: %s",
                         ipv4_text(subnet).text, prefix_length, ipv4_text(gateway).text, name,
                         nl_geterror(code));
    return 0;
}

int ethernet_wait_for_link(const char *name, int64_t timeout_ms, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    int64_t deadline = clock_steady_ms() + timeout_ms;

    if (session_open(&session, err) < 0)
        return error_result(err);
    do {
        struct rtnl_link *link = find(&session, name, NULL);

        /* IFF_RUNNING may follow a whole second later. */
        if (link && (rtnl_link_get_flags(link) & IFF_LOWER_UP))
            return 0;
        usleep(LINK_POLL_US);
    } while (clock_steady_ms() < deadline && nl_cache_refill(session.socket, session.links) >= 0);
    error_set(err, ETIMEDOUT, "%s has no link", name);
    return error_hint(err, "check its cable and its port on the switch");
}
