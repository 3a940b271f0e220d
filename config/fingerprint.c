/* The head stores this text, so a change to its form makes every running node stale. */
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "config/cluster.h"

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void add_stacking(struct strlist *lines, const struct interface_config *interface)
{
    const char *name = interface->name;

    if (interface->bond)
        strlist_addf(lines, "interface %s port of %s", name, interface->bond);
    else if (!interface->network)
        strlist_addf(lines, "interface %s", name);
    if (interface->parent)
        strlist_addf(lines, "interface %s child of %s", name, interface->parent);
    if (interface->mode)
        strlist_addf(lines, "interface %s mode %s", name, interface->mode);
}

static void add_ipv6(struct strlist *lines, const struct interface_config *interface)
{
    const struct network_config *network = interface->network;
    const char *name = interface->name;

    strlist_addf(lines, "interface %s %s/%u", name, interface->address6,
                 network->subnet6.prefix_length);
    if (network->gateway6.family)
        strlist_addf(lines, "gateway %s %s", name, ip_text(&network->gateway6).text);
    for (size_t i = 0; i < network->n_routes6; i++)
        strlist_addf(lines, "route %s %s %s", name, network->routes6[i].name,
                     network->routes6[i].value);
}

/* MAC and GUID are left out: they say which machine the node is, and not how that is set up. */
static void add_interface(struct strlist *lines, const struct interface_config *interface)
{
    const struct network_config *network = interface->network;
    const char *name = interface->name;

    add_stacking(lines, interface);
    if (!network)
        return;
    if (interface->address)
        strlist_addf(lines, "interface %s %s/%u", name, ipv4_text(interface->address).text,
                     network->prefix_length);
    if (interface->address6)
        add_ipv6(lines, interface);
    if (network_is_tagged(network))
        strlist_addf(lines, "interface %s tag %u", name,
                     network->vlan ? network->vlan : network->pkey);
    if (network->rdma)
        strlist_addf(lines, "interface %s rdma %u", name, (unsigned)network->rdma);
    if (network->boot)
        strlist_addf(lines, "head %s %s", name, ipv4_text(network->head).text);
    if (network->gateway)
        strlist_addf(lines, "gateway %s %s", name, ipv4_text(network->gateway).text);
    if (network->mtu)
        strlist_addf(lines, "mtu %s %u", name, network->mtu);
    for (size_t i = 0; i < network->name_servers.count; i++)
        strlist_addf(lines, "dns %s %zu %s", name, i, network->name_servers.items[i]);
    for (size_t i = 0; i < network->n_routes; i++) {
        const struct route_config *route = &network->routes[i];

        strlist_addf(lines, "route %s %s/%u %s", name, ipv4_text(route->subnet).text,
                     route->prefix_length, ipv4_text(route->via).text);
    }
}

static void add_pairs(struct strlist *lines, const char *label, const struct pair_config *pairs,
                      size_t count)
{
    for (size_t i = 0; i < count; i++)
        strlist_addf(lines, "%s %s %s", label, pairs[i].name, pairs[i].value);
}

static void add_words(struct strlist *lines, const char *label, const struct strlist *words)
{
    AUTO_FREE char *text = strlist_join(words, " ");

    if (words->count)
        strlist_addf(lines, "%s %s", label, text);
}

char *node_boot_fingerprint(const struct node_config *node)
{
    AUTO_STRLIST struct strlist lines = { 0 };

    strlist_addf(&lines, "image %s", node->image);
    add_words(&lines, "kernel_args", &node->kernel_args);
    add_words(&lines, "load", &node->modules_load);
    for (size_t i = 0; i < node->modules_blacklist.count; i++)
        strlist_addf(&lines, "blacklist %s", node->modules_blacklist.items[i]);
    add_pairs(&lines, "options", node->module_options, node->n_module_options);
    add_pairs(&lines, "sysctl", node->sysctl, node->n_sysctl);
    for (size_t i = 0; i < node->n_interfaces; i++)
        add_interface(&lines, &node->interfaces[i]);
    for (size_t i = 0; i < node->n_mounts; i++) {
        const struct mount_config *mount = &node->mounts[i];

        strlist_addf(&lines, "mount %s\t%s\t%s\t%s", mount->path, mount->source, mount->type,
                     mount->options);
    }
    for (size_t i = 0; i < node->n_disks; i++) {
        const struct disk_config *disk = &node->disks[i];

        strlist_addf(&lines, "disk %s\t%s\t%s\t%s\t%s\t%s\t%ju", disk->name, disk->match.path ?: "",
                     disk->match.serial ?: "", disk->match.model ?: "", disk->filesystem,
                     disk->options, (uintmax_t)disk->size_mib);
    }
    /* The order of a map's keys in the file means nothing. */
    qsort(lines.items, lines.count, sizeof(*lines.items), compare_lines);
    return strlist_join(&lines, "\n");
}
