#include "images/blockd/nbd.h"

#include "base/error.h"

#include <linux/nbd-netlink.h>
#include <linux/nbd.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#define BLOCK_SIZE_BYTES 4096
/*
 * Only a time-out makes the kernel send again what a killed server had taken. It then drops the
 * socket, and holds all reads until it has another or the second limit has passed.
 */
#define REQUEST_TIMEOUT_S 5
#define DEAD_TIMEOUT_S (UINT64_C(10) * 365 * 24 * 3600)

static void free_socket(struct nl_sock **netlink)
{
    nl_socket_free(*netlink);
}

static void free_message(struct nl_msg **message)
{
    nlmsg_free(*message);
}

static int on_reply(struct nl_msg *reply, void *number)
{
    struct nlattr *index = nlmsg_find_attr(nlmsg_hdr(reply), GENL_HDRLEN, NBD_ATTR_INDEX);

    if (index)
        *(int *)number = (int)nla_get_u32(index);
    return NL_OK;
}

static void put_socket(struct nl_msg *message, int socket)
{
    struct nlattr *list = nla_nest_start(message, NBD_ATTR_SOCKETS);
    struct nlattr *item = nla_nest_start(message, NBD_SOCK_ITEM);

    nla_put_u32(message, NBD_SOCK_FD, socket);
    nla_nest_end(message, item);
    nla_nest_end(message, list);
}

/* Makes a device if `number` is negative. Returns the number, or one of libnl's errors. */
static int configure(const struct hash *digest, int number, uint64_t size, int socket)
{
    AUTO(free_socket) struct nl_sock *netlink = nl_socket_alloc();
    AUTO(free_message) struct nl_msg *message = nlmsg_alloc();
    int result = netlink && message ? genl_connect(netlink) : -NLE_NOMEM;
    int family = result < 0 ? result : genl_ctrl_resolve(netlink, NBD_GENL_FAMILY_NAME);

    if (family < 0)
        return family;
    genlmsg_put(message, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, 0,
                number < 0 ? NBD_CMD_CONNECT : NBD_CMD_RECONFIGURE, NBD_GENL_VERSION);
    if (number < 0) {
        nla_put_u64(message, NBD_ATTR_SIZE_BYTES, size);
        nla_put_u64(message, NBD_ATTR_BLOCK_SIZE_BYTES, BLOCK_SIZE_BYTES);
        nla_put_u64(message, NBD_ATTR_SERVER_FLAGS, NBD_FLAG_HAS_FLAGS | NBD_FLAG_READ_ONLY);
    } else {
        nla_put_u32(message, NBD_ATTR_INDEX, number);
    }
    nla_put_u64(message, NBD_ATTR_CLIENT_FLAGS, NBD_CFLAG_DISCONNECT_ON_CLOSE);
    nla_put_u64(message, NBD_ATTR_TIMEOUT, REQUEST_TIMEOUT_S);
    nla_put_u64(message, NBD_ATTR_DEAD_CONN_TIMEOUT, DEAD_TIMEOUT_S);
    nla_put_string(message, NBD_ATTR_BACKEND_IDENTIFIER, hash_text(digest).text);
    put_socket(message, socket);
    nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, on_reply, &number);
    result = nl_send_auto(netlink, message);
    if (result >= 0)
        result = nl_wait_for_ack(netlink);
    return result < 0 ? result : number;
}

int nbd_connect(const struct hash *digest, uint64_t size, int socket, struct error *err)
{
    int number = configure(digest, -1, size, socket);

    if (number < 0)
        return error_set(err, EIO, "cannot make an NBD device: %s", nl_geterror(number));
    return number;
}

int nbd_reconnect(const struct hash *digest, int number, int socket, struct error *err)
{
    int result = configure(digest, number, 0, socket);

    if (result < 0)
        return error_set(err, result == -NLE_INVAL ? ENODEV : EIO, "cannot reconnect nbd%d: %s",
                         number, nl_geterror(result));
    return 0;
}
