#include "netfabric/cards.h"

#include "base/address.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "netfabric/ipoib.h"

#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#define PARKED "drover" /* with a number: the name of a card between two others */

static bool is_card(struct rtnl_link *link)
{
    const char *kind = rtnl_link_get_type(link);
    int lower = rtnl_link_get_link(link);

    if (rtnl_link_get_arptype(link) == ARPHRD_INFINIBAND && lower &&
        lower != rtnl_link_get_ifindex(link))
        return false;
    return !(rtnl_link_get_flags(link) & IFF_LOOPBACK) &&
           !(kind && (streq(kind, "bond") || streq(kind, "vlan") || streq(kind, "bridge") ||
                      streq(kind, "macvlan") || streq(kind, "ipvlan")));
}

/* A port of a bond answers to the bond's MAC, so its own has to be asked for. */
static bool read_permanent_mac(struct rtnl_link *link, uint8_t mac[ETH_ALEN])
{
    AUTO_FREE struct ethtool_perm_addr *answer = xcalloc(1, sizeof(*answer) + MAX_ADDR_LEN);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = { .ifr_data = (void *)answer };

    answer->cmd = ETHTOOL_GPERMADDR;
    answer->size = MAX_ADDR_LEN;
    text_copy(request.ifr_name, sizeof(request.ifr_name), rtnl_link_get_name(link));
    if (fd < 0 || ioctl(fd, SIOCETHTOOL, &request) < 0 || answer->size != ETH_ALEN ||
        memcmp(answer->data, (uint8_t[ETH_ALEN]){ 0 }, ETH_ALEN) == 0)
        return false;
    memcpy(mac, answer->data, ETH_ALEN);
    return true;
}

static struct address_text guid_text(uint64_t guid)
{
    struct address_text out;

    snprintf(out.text, sizeof(out.text), "0x%016jx", (uintmax_t)guid);
    return out;
}

/* Its MAC or its GUID, as text. */
static struct address_text identity_of(struct rtnl_link *link)
{
    struct nl_addr *address = rtnl_link_get_addr(link);
    size_t size = address ? nl_addr_get_len(address) : 0;
    uint8_t mac[ETH_ALEN];
    uint64_t number = 0;

    if (size == IPOIB_ADDRESS_SIZE)
        return guid_text(ipoib_guid(nl_addr_get_binary_addr(address)));
    if (size != ETH_ALEN)
        return (struct address_text){ "" };
    if (!rtnl_link_get_master(link) || !read_permanent_mac(link, mac))
        memcpy(mac, nl_addr_get_binary_addr(address), ETH_ALEN);
    for (size_t i = 0; i < ETH_ALEN; i++)
        number = number << 8 | mac[i];
    return mac_text(number);
}

static bool is_identified(const Pb__LinkSetup *setup)
{
    return setup->kind == PB__LINK_SETUP__KIND__CARD && (setup->guid || !is_empty(setup->mac));
}

int cards_find(const struct session *session, const Pb__LinkSetup *setup, struct rtnl_link **out,
               struct error *err)
{
    struct address_text guid = guid_text(setup->guid);
    const char *wanted = setup->guid ? guid.text : is_empty(setup->mac) ? "" : setup->mac;
    AUTO_STRBUF struct strbuf cards = { 0 };

    FOR_EACH_LINK(link, session)
    {
        if (!is_card(link))
            continue;

        struct address_text identity = identity_of(link);

        if (*wanted ? streq(identity.text, wanted) : streq(rtnl_link_get_name(link), setup->name)) {
            *out = link;
            return 0;
        }
        strbuf_printf(&cards, "%s%s %s", cards.length ? ", " : "", rtnl_link_get_name(link),
                      identity.text);
    }
    error_record(err, ENODEV, "%s: no card has %s%s (found: %s)", setup->name,
                 setup->guid ? "the GUID "
                 : *wanted   ? "the MAC "
                             : "this name",
                 wanted, cards.length ? cards.data : "none");
    return error_hint(err, "correct its '%s', or add the card's driver and firmware to the image",
                      setup->infiniband ? "guid" : "mac");
}

static int rename_card(const struct session *session, struct rtnl_link *card, const char *name,
                       struct error *err)
{
    int code = session_rename(session, card, name);

    if (code < 0)
        return error_set(err, EIO, "cannot rename %s to %s: %s", rtnl_link_get_name(card), name,
                         nl_geterror(code));
    return 0;
}

static int park(const struct session *session, struct rtnl_link *card, struct error *err)
{
    AUTO_FREE char *name = xasprintf(PARKED "%d", rtnl_link_get_ifindex(card));

    return rename_card(session, card, name, err);
}

static bool is_parked(struct rtnl_link *card)
{
    AUTO_FREE char *name = xasprintf(PARKED "%d", rtnl_link_get_ifindex(card));

    return streq(rtnl_link_get_name(card), name);
}

/* `cards` has the card of each identified link. Parking the holders first lets names swap. */
static int free_names(const struct session *session, const Pb__NetworkSetup *setup,
                      struct rtnl_link *const *cards, bool *changed, struct error *err)
{
    for (size_t i = 0; i < setup->n_links; i++) {
        const Pb__LinkSetup *link = setup->links[i];
        struct rtnl_link *holder = session_find(session, link->name);
        bool in_the_way =
            holder && (cards[i] ? holder != cards[i]
                                : link->kind != PB__LINK_SETUP__KIND__CARD && is_card(holder));

        *changed |= in_the_way || (cards[i] && !holder);
        if (in_the_way && park(session, holder, err) < 0)
            return error_result(err);
    }
    return 0;
}

int cards_name(struct session *session, const Pb__NetworkSetup *setup, struct error *err)
{
    AUTO_FREE struct rtnl_link **cards = xcalloc(setup->n_links + 1, sizeof(struct rtnl_link *));
    bool changed = false;

    for (size_t i = 0; i < setup->n_links; i++) {
        if (is_identified(setup->links[i]) &&
            cards_find(session, setup->links[i], &cards[i], err) < 0)
            return error_result(err);
    }
    if (free_names(session, setup, cards, &changed, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < setup->n_links; i++) {
        const char *name = setup->links[i]->name;

        if (cards[i] && !streq(rtnl_link_get_name(cards[i]), name) &&
            rename_card(session, cards[i], name, err) < 0)
            return error_result(err);
    }
    if (changed && session_refresh(session, err) < 0)
        return error_result(err);
    changed = false;
    FOR_EACH_LINK(card, session)
    {
        bool infiniband = rtnl_link_get_arptype(card) == ARPHRD_INFINIBAND;

        changed |= is_parked(card);
        if (is_parked(card) && rename_card(session, card, infiniband ? "ib%d" : "eth%d", err) < 0)
            return error_result(err);
    }
    return changed ? session_refresh(session, err) : 0;
}
