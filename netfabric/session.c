#include "netfabric/session.h"

#include <linux/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

void session_close(struct session *session)
{
    nl_cache_free(session->links);
    nl_socket_free(session->socket);
}

static int listed(int code, struct error *err)
{
    if (code < 0)
        return error_set(err, EIO, "cannot list the network interfaces: %s", nl_geterror(code));
    return 0;
}

int session_open(struct session *session, struct error *err)
{
    session->socket = nl_socket_alloc();

    int code = session->socket ? nl_connect(session->socket, NETLINK_ROUTE) : -NLE_NOMEM;

    if (code >= 0)
        code = rtnl_link_alloc_cache(session->socket, AF_UNSPEC, &session->links);
    return listed(code, err);
}

int session_refresh(struct session *session, struct error *err)
{
    return listed(nl_cache_refill(session->socket, session->links), err);
}

struct rtnl_link *session_find(const struct session *session, const char *name)
{
    FOR_EACH_LINK(link, session)
    {
        if (streq(rtnl_link_get_name(link), name))
            return link;
    }
    return NULL;
}

/* Built by hand, as rtnl_link_change() would send again what it last saw of a VLAN or a bond. */
int session_change(const struct session *session, struct rtnl_link *link,
                   const struct link_change *change)
{
    struct nl_msg *message = nlmsg_alloc_simple(RTM_SETLINK, 0);
    struct ifinfomsg header = { .ifi_index = rtnl_link_get_ifindex(link),
                                .ifi_change = change->up || change->down ? IFF_UP : 0,
                                .ifi_flags = change->up ? IFF_UP : 0 };

    if (!message)
        return -NLE_NOMEM;
    nlmsg_append(message, &header, sizeof(header), NLMSG_ALIGNTO);
    if (change->name)
        nla_put_string(message, IFLA_IFNAME, change->name);
    if (change->alias)
        nla_put(message, IFLA_IFALIAS, (int)strlen(change->alias), change->alias);
    if (change->mtu)
        nla_put_u32(message, IFLA_MTU, change->mtu);
    if (change->master)
        nla_put_u32(message, IFLA_MASTER, MAX(change->master, 0));
    return nl_send_sync(session->socket, message);
}

int session_rename(const struct session *session, struct rtnl_link *link, const char *name)
{
    /* Older kernels rename only an interface that is down. */
    int code = session_change(session, link, &(struct link_change){ .down = true });

    return code < 0 ? code : session_change(session, link, &(struct link_change){ .name = name });
}
