#include "netfabric/ethernet.h"

#include "base/address.h"
#include "base/clock.h"
#include "base/xalloc.h"
#include "netfabric/addresses.h"
#include "netfabric/cards.h"

#include <linux/if.h>

#define LINK_POLL_US 10000

static int claim_name(struct session *session, const struct ethernet_plan *plan, struct error *err)
{
    Pb__LinkSetup card = PB__LINK_SETUP__INIT, *cards[] = { &card };
    Pb__NetworkSetup setup = PB__NETWORK_SETUP__INIT;
    struct rtnl_link *holder = session_find(session, plan->name), *link;

    if (holder && is_empty(plan->mac))
        return 0;
    card.name = (char *)plan->name;
    card.mac = (char *)plan->mac;
    setup.links = cards;
    setup.n_links = 1;
    if (cards_find(session, &card, &link, err) < 0)
        return error_result(err);
    if (holder && holder != link && (rtnl_link_get_flags(holder) & IFF_UP))
        return error_set(err, EBUSY, "cannot name the card %s %s: another card is in use under it",
                         plan->mac, plan->name);
    return cards_name(session, &setup, err);
}

static int find(const struct session *session, const char *name, struct rtnl_link **out,
                struct error *err)
{
    *out = session_find(session, name);
    return *out ? 0 : error_set(err, ENODEV, "%s: no card has this name", name);
}

int ethernet_configure(const struct ethernet_plan *plan, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    AUTO_FREE char *address =
        xasprintf("%s/%u", ipv4_text(plan->address).text, plan->prefix_length);
    struct rtnl_link *link;

    if (session_open(&session, err) < 0 || claim_name(&session, plan, err) < 0 ||
        find(&session, plan->name, &link, err) < 0)
        return error_result(err);

    int code =
        session_change(&session, link, &(struct link_change){ .mtu = plan->mtu, .up = true });

    if (code < 0 && plan->mtu)
        return error_set(err, EIO, "cannot bring up %s with an MTU of %u: %s", plan->name,
                         plan->mtu, nl_geterror(code));
    if (code < 0)
        return error_set(err, EIO, "cannot bring up %s: %s", plan->name, nl_geterror(code));
    return plan->address ? addresses_add(&session, link, address, err) : 0;
}

int ethernet_add_route(const char *name, uint32_t subnet, unsigned prefix_length, uint32_t gateway,
                       struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    AUTO_FREE char *to = xasprintf("%s/%u", ipv4_text(subnet).text, prefix_length);
    struct rtnl_link *link;

    if (session_open(&session, err) < 0 || find(&session, name, &link, err) < 0)
        return error_result(err);
    return addresses_add_route(&session, link, to, ipv4_text(gateway).text, err);
}

int ethernet_wait_for_link(const char *name, int64_t timeout_ms, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    int64_t deadline = clock_steady_ms() + timeout_ms;

    if (session_open(&session, err) < 0)
        return error_result(err);
    do {
        struct rtnl_link *link = session_find(&session, name);

        /* IFF_RUNNING may follow a whole second later. */
        if (link && (rtnl_link_get_flags(link) & IFF_LOWER_UP))
            return 0;
        usleep(LINK_POLL_US);
    } while (clock_steady_ms() < deadline && session_refresh(&session, err) == 0);
    error_set(err, ETIMEDOUT, "%s has no link", name);
    return error_hint(err, "check its cable and its port on the switch");
}
