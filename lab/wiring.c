#include "lab/wiring.h"

#include "base/fs.h"
#include "base/spawn.h"
#include "base/strbuf.h"
#include "base/xalloc.h"

#include <stdio.h>
#include <sys/mman.h>

#define HEAD_BRIDGE "br0"
#define HEAD_MAC "02:d0:00:00:00:00"
#define PORTS_PER_BRIDGE 960 /* the kernel allows 1,023 */
#define USUAL_MTU 1500

/* Runs lines of ip(8) commands. */
static int run_ip(const struct strbuf *script, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("ip", MFD_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", getpid(), fd);

    if (fd < 0 || fs_write_all(fd, script->data, script->length) < 0)
        return error_set(err, errno, "cannot run ip: %m");
    if (spawn_capture(&(struct spawn){ .argv = SPAWN_ARGV("ip", "-batch", path) }, NULL, err) < 0)
        return error_prefix(err, "cannot set up the lab's network");
    return 0;
}

struct port_name wiring_port_name(const struct node_config *node, size_t interface)
{
    struct port_name name;

    snprintf(name.text, sizeof(name.text), "port%hu-%hhu", (unsigned short)node->index,
             (unsigned char)interface);
    return name;
}

static unsigned mtu_of(const struct network_config *network)
{
    return network->mtu ? network->mtu : USUAL_MTU;
}

static unsigned largest_mtu(const struct cluster *cluster)
{
    unsigned mtu = USUAL_MTU;

    for (size_t i = 0; i < cluster->n_networks; i++)
        mtu = MAX(mtu, cluster->networks[i].mtu);
    return mtu;
}

static size_t bridge_of(const struct cluster *cluster, const struct node_config *node)
{
    size_t ports = 0;

    for (size_t i = 0; i <= node->index; i++)
        ports += cluster->nodes[i].n_interfaces;
    return ports / PORTS_PER_BRIDGE;
}

/* Each new interface would otherwise send multicasts that every other one has to hear. */
void wiring_quiet_ipv6(void)
{
    struct error ignored; /* a kernel without IPv6 is quiet already */

    fs_write_text("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1", &ignored);
}

/* iPXE waits 16 s for a router, and dnsmasq answers as one only where it has an IPv6 address. */
static int enable_ipv6(struct error *err)
{
    AUTO_STRBUF struct strbuf script = { 0 };

    if (fs_write_text("/proc/sys/net/ipv6/conf/" HEAD_BRIDGE "/accept_dad", "0", err) < 0 ||
        fs_write_text("/proc/sys/net/ipv6/conf/" HEAD_BRIDGE "/disable_ipv6", "0", err) < 0)
        return 0;
    strbuf_puts(&script, "address add fd77::1/64 dev " HEAD_BRIDGE " nodad\n");
    return run_ip(&script, err);
}

int wiring_make_switch(const struct lab *lab, struct error *err)
{
    const struct cluster *cluster = lab->cluster;
    size_t last_bridge = bridge_of(cluster, &cluster->nodes[cluster->n_nodes - 1]);
    AUTO_STRBUF struct strbuf script = { 0 };

    wiring_quiet_ipv6();
    strbuf_puts(&script,
                "link set lo up\n"
                "link add " HEAD_BRIDGE " address " HEAD_MAC " up type bridge mcast_snooping 0\n");
    /* There is always a second bridge, so that the first has a carrier with every node off. */
    for (size_t i = 1; i <= MAX(last_bridge, 1); i++)
        strbuf_printf(&script,
                      "link add br%zu arp off up type bridge mcast_snooping 0\n"
                      "link add trunk%zu mtu %u master " HEAD_BRIDGE
                      " up type veth peer uplink%zu\n"
                      "link set uplink%zu mtu %u master br%zu up\n",
                      i, i, largest_mtu(cluster), i, i, largest_mtu(cluster), i);
    strbuf_printf(&script, "link set " HEAD_BRIDGE " mtu %u\n",
                  mtu_of(node_boot_interface(&cluster->nodes[0])->network));
    for (size_t i = 0; i < cluster->n_networks; i++) {
        const struct network_config *network = &cluster->networks[i];

        if (network->head)
            strbuf_printf(&script, "address add %s/%u broadcast + dev " HEAD_BRIDGE "\n",
                          ipv4_text(network->head).text, network->prefix_length);
    }
    if (run_ip(&script, err) < 0)
        return error_result(err);
    return lab->vms ? enable_ipv6(err) : 0;
}

int wiring_add_ports(const struct lab *lab, const struct node_config *node, const char *namespace,
                     struct error *err)
{
    const struct interface_config *boot = node_boot_interface(node);
    AUTO_STRBUF struct strbuf script = { 0 };

    for (size_t i = 0; i < node->n_interfaces; i++) {
        const struct interface_config *interface = &node->interfaces[i];
        struct port_name port = wiring_port_name(node, i);

        if (!interface_is_plain(interface))
            continue;
        if (lab->vms)
            strbuf_printf(&script, "tuntap add dev %s mode tap\n", port.text);
        else
            strbuf_printf(&script, "link add name %s type veth peer name %s address %s netns %s\n",
                          port.text, interface->name, interface->mac, namespace);
        strbuf_printf(&script, "link set dev %s mtu %u master br%zu\n", port.text,
                      largest_mtu(lab->cluster), bridge_of(lab->cluster, node));
    }
    /* All namespaces share room for 1,024 learnt neighbours, but permanent ones do not count. */
    if (!lab->vms)
        strbuf_printf(&script, "neighbour replace %s lladdr %s dev " HEAD_BRIDGE " nud permanent\n",
                      ipv4_text(boot->address).text, boot->mac);
    return run_ip(&script, err);
}

static int change_ports(const struct node_config *node, const char *verb, const char *state,
                        struct error *err)
{
    AUTO_STRBUF struct strbuf script = { 0 };

    for (size_t i = 0; i < node->n_interfaces; i++) {
        if (interface_is_plain(&node->interfaces[i]))
            strbuf_printf(&script, "link %s dev %s %s\n", verb, wiring_port_name(node, i).text,
                          state);
    }
    return run_ip(&script, err);
}

int wiring_set_ports(const struct node_config *node, bool up, struct error *err)
{
    return change_ports(node, "set", up ? "up" : "down", err);
}

int wiring_remove_ports(const struct node_config *node, struct error *err)
{
    return change_ports(node, "delete", "", err);
}

int wiring_configure_node(const struct node_config *node, struct error *err)
{
    const struct interface_config *boot = node_boot_interface(node);
    AUTO_STRBUF struct strbuf script = { 0 };

    strbuf_puts(&script, "link set lo up\n");
    for (size_t i = 0; i < node->n_interfaces; i++) {
        const struct interface_config *interface = &node->interfaces[i];

        if (interface_is_plain(interface))
            strbuf_printf(&script, "link set dev %s mtu %u up\naddress add %s/%u dev %s\n",
                          interface->name, mtu_of(interface->network),
                          ipv4_text(interface->address).text, interface->network->prefix_length,
                          interface->name);
    }
    strbuf_printf(&script, "neighbour replace %s lladdr " HEAD_MAC " dev %s nud permanent\n",
                  ipv4_text(boot->network->head).text, boot->name);
    return run_ip(&script, err);
}
