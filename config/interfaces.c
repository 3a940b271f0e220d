/* Gives each node of a range its addresses, and sees that no two have the same. */
#include "base/text.h"
#include "config/resolve.h"

#define MAX_INTERFACES 64

struct resolver {
    struct cluster *cluster;
    const struct range_place *place;
    const struct node_config *node;
    struct interface_config *interface;
    struct error *err;
};

/* A list has an item for each node of the range. */
static int pick(const struct resolver *r, const struct value **value)
{
    const struct value *list = *value;

    if (list->kind != VALUE_LIST)
        return 0;
    if (list->count != r->place->count) {
        value_error(r->err, list, "this list has %zu item%s, but '%.100s' is %zu node%s",
                    list->count, plural(list->count), r->place->key->text, r->place->count,
                    plural(r->place->count));
        return error_hint(r->err, "give one for each node");
    }
    *value = value_item(list, r->place->index);
    return 0;
}

static int claim(const struct resolver *r, struct map *claims, uint64_t number, const char *what,
                 const char *text, const struct value *at)
{
    struct claim *claim = map_get_id(claims, number);

    if (claim)
        return value_error(
            r->err, at, "duplicate %s %s: %s has it on %s, and so has %s on %s (line %u)", what,
            text, r->node->name, r->interface->name, claim->node, claim->interface, claim->line);
    claim = pool_alloc(&r->cluster->store->pool, 1, sizeof(*claim));
    *claim = (struct claim){ r->node->name, r->interface->name, at->line };
    map_put_id(claims, number, claim);
    return 0;
}

static int resolve_mac(const struct resolver *r, const struct value *value)
{
    uint64_t mac;

    if (pick(r, &value) < 0)
        return error_result(r->err);
    if (mac_parse_number(value->text, &mac, r->err) < 0)
        return value_locate(r->err, value);
    text_copy(r->interface->mac, sizeof(r->interface->mac), mac_text(mac).text);
    if (claim(r, &r->cluster->store->macs, mac, "MAC address", r->interface->mac, value) < 0)
        return error_hint(r->err,
                          "give each card its own; a range of nodes takes a list, 'mac: [A, B]'");
    return 0;
}

static int resolve_address(const struct resolver *r, const struct value *value)
{
    const struct network_config *network = r->interface->network;
    size_t step = value->kind == VALUE_LIST ? 0 : r->place->index;
    uint32_t address;

    if (pick(r, &value) < 0)
        return error_result(r->err);
    if (ipv4_parse(value->text, &address, r->err) < 0)
        return value_locate(r->err, value);
    address += step;
    if (network_check_address(network, address, r->err) < 0) {
        error_record_prefix(r->err, "node %s", r->node->name);
        return value_locate(r->err, value);
    }
    if (address == network->head)
        return value_error(
            r->err, value, "duplicate address %s: %s has it on %s, and so has the head (line %u)",
            ipv4_text(address).text, r->node->name, r->interface->name, network->line);
    r->interface->address = address;
    if (claim(r, &r->cluster->store->addresses, address, "address", ipv4_text(address).text,
              value) < 0)
        return error_hint(r->err, "give each its own; a single address counts up over its range");
    return 0;
}

static int resolve_interface(const struct resolver *r, const struct member *entry)
{
    const struct value *network = value_get(entry->value, "network");
    const struct value *address = value_get(entry->value, "address");
    const struct value *mac = value_get(entry->value, "mac");
    struct interface_config *interface = r->interface;

    interface->name = entry->key->text;
    interface->network = network ? cluster_find_network(r->cluster, network->text) : NULL;
    if (network && !interface->network) {
        value_error(r->err, network, "unknown network '%s'", network->text);
        return hint_at_name(cluster_section(r->cluster, "networks"), network->text,
                            "define it under 'networks'", r->err);
    }
    if (!network != !address)
        return value_error(r->err, entry->key, "interface '%s' of %s needs the key '%s'",
                           interface->name, r->node->name, network ? "address" : "network");
    interface->unsupported =
        !network || interface->network->unsupported || value_get(entry->value, "bond");
    if (address && resolve_address(r, address) < 0)
        return error_result(r->err);
    return mac ? resolve_mac(r, mac) : 0;
}

static int check_ports(const struct value *interfaces, const struct member *entry,
                       struct error *err)
{
    const struct value *ports = value_get(entry->value, "bond");

    for (size_t i = 0; i < value_count(ports); i++) {
        const struct value *port = value_item(ports, i);

        if (!value_get(interfaces, port->text) || streq(port->text, entry->key->text))
            return value_error(err, port, "the port '%s' is not another interface of this node",
                               port->text);
    }
    return 0;
}

const struct interface_config *node_boot_interface(const struct node_config *node)
{
    const struct interface_config *best = NULL;

    for (size_t i = 0; i < node->n_interfaces; i++) {
        const struct interface_config *interface = &node->interfaces[i];

        if (!interface->unsupported && interface->network->boot &&
            (!best || (!best->mac[0] && interface->mac[0])))
            best = interface;
    }
    return best;
}

int resolve_interfaces(struct cluster *cluster, const struct range_place *place,
                       struct node_config *node, struct error *err)
{
    const struct value *map = value_get(node->merged, "interfaces");
    size_t count = value_count(map);

    if (count > MAX_INTERFACES)
        return value_error(err, map, "a node has at most %d interfaces", MAX_INTERFACES);

    struct interface_config *all = pool_alloc(&cluster->store->pool, count, sizeof(*all));

    for (size_t i = 0; i < count; i++) {
        struct resolver resolver = { cluster, place, node, &all[i], err };

        if (resolve_interface(&resolver, &map->members[i]) < 0 ||
            check_ports(map, &map->members[i], err) < 0)
            return error_result(err);
    }
    node->interfaces = all;
    node->n_interfaces = count;
    if (!node_boot_interface(node)) {
        value_error(err, place->key, "node %s has no interface on a boot network", node->name);
        return error_hint(err, "add 'interfaces: {eth0: {network: NAME, address: ADDRESS}}', and "
                               "give that network 'boot: true'");
    }
    return 0;
}
