#include "config/resolve.h"

#define MAX_NETWORKS 4096
#define MAX_PREFIX_LENGTH 30

int network_check_address(const struct network_config *network, uint32_t address, struct error *err)
{
    uint32_t host_bits = ~ipv4_mask(network->prefix_length);
    const char *problem = NULL;

    if (!ipv4_in_subnet(address, network->subnet, network->prefix_length))
        problem = "outside the subnet";
    else if ((address & host_bits) == 0)
        problem = "the network address of the subnet";
    else if ((address & host_bits) == host_bits)
        problem = "the broadcast address of the subnet";
    if (!problem)
        return 0;
    error_record(err, EINVAL, "address %s is %s %s/%u of network '%s'", ipv4_text(address).text,
                 problem, ipv4_text(network->subnet).text, network->prefix_length, network->name);
    return error_hint(err, "use one from %s to %s, or change the subnet",
                      ipv4_text(network->subnet + 1).text,
                      ipv4_text(network->subnet + host_bits - 1).text);
}

/* Checks an address that has to be on the network, if it is given. */
static int check_neighbour(const struct network_config *network, const struct value *value,
                           struct error *err)
{
    uint32_t address;

    if (value && (ipv4_parse(value->text, &address, err) < 0 ||
                  network_check_address(network, address, err) < 0))
        return value_locate(err, value);
    return 0;
}

static int resolve_subnet(const struct cluster *cluster, const struct value *value,
                          struct network_config *network, struct error *err)
{
    if (ipv4_parse_prefix(value->text, &network->subnet, &network->prefix_length, err) < 0)
        return value_locate(err, value);
    if (network->prefix_length == 0 || network->prefix_length > MAX_PREFIX_LENGTH)
        return value_error(err, value, "a subnet's prefix length is from 1 to %d",
                           MAX_PREFIX_LENGTH);
    for (const struct network_config *other = cluster->networks; other < network; other++) {
        if (ipv4_in_subnet(network->subnet, other->subnet,
                           MIN(network->prefix_length, other->prefix_length)))
            return value_error(err, value, "subnet %s overlaps that of network '%s' on line %u",
                               value->text, other->name, other->line);
    }
    return 0;
}

static int resolve_dns(struct pool *pool, const struct value *list, struct network_config *network,
                       struct error *err)
{
    uint32_t *servers = pool_alloc(pool, value_count(list), sizeof(*servers));

    network->dns = servers;
    network->n_dns = value_count(list);
    for (size_t i = 0; i < network->n_dns; i++) {
        if (ipv4_parse(value_item(list, i)->text, &servers[i], err) < 0)
            return value_locate(err, list);
    }
    return 0;
}

static int resolve_routes(struct pool *pool, const struct value *map,
                          struct network_config *network, struct error *err)
{
    struct route_config *routes = pool_alloc(pool, value_count(map), sizeof(*routes));

    network->routes = routes;
    network->n_routes = value_count(map);
    for (size_t i = 0; i < network->n_routes; i++) {
        const struct value *to = map->members[i].key, *via = map->members[i].value;

        if (ipv4_parse_prefix(to->text, &routes[i].subnet, &routes[i].prefix_length, err) < 0 ||
            ipv4_parse(via->text, &routes[i].via, err) < 0 ||
            network_check_address(network, routes[i].via, err) < 0)
            return value_locate(err, via);
    }
    return 0;
}

static int resolve_kind(struct cluster *cluster, const struct member *entry,
                        struct network_config *network, struct error *err)
{
    const struct value *type = value_get(entry->value, "type");
    bool infiniband = type && streq(type->text, "infiniband");

    if (infiniband)
        strlist_addf(&cluster->warnings, "%u:%u: 'infiniband' has no effect in this release",
                     type->line, type->column);
    network->unsupported = infiniband || value_get(entry->value, "vlan");
    if (network->boot && network->unsupported)
        return value_error(err, entry->key, "the boot network '%s' must be untagged Ethernet",
                           network->name);
    if (network->boot && !network->head) {
        value_error(err, entry->key, "the boot network '%s' needs the key 'head'", network->name);
        return error_hint(err, "give the head's own address on it");
    }
    return 0;
}

int resolve_networks(struct cluster *cluster, struct error *err)
{
    const struct value *section = cluster_section(cluster, "networks");
    struct pool *pool = &cluster->store->pool;

    if (section->count > MAX_NETWORKS)
        return value_error(err, section, "there are more than %d networks", MAX_NETWORKS);
    cluster->networks = pool_alloc(pool, section->count, sizeof(*cluster->networks));
    for (size_t i = 0; i < section->count; i++) {
        const struct value *name = section->members[i].key, *map = section->members[i].value;
        struct network_config *network = &cluster->networks[cluster->n_networks++];

        network->name = name->text;
        network->line = name->line;
        if (schema_store(pool, network_fields, name, map, network, err) < 0 ||
            resolve_subnet(cluster, value_get(map, "subnet"), network, err) < 0 ||
            check_neighbour(network, value_get(map, "head"), err) < 0 ||
            check_neighbour(network, value_get(map, "gateway"), err) < 0 ||
            resolve_dns(pool, value_get(map, "dns"), network, err) < 0 ||
            resolve_routes(pool, value_get(map, "routes"), network, err) < 0 ||
            resolve_kind(cluster, &section->members[i], network, err) < 0)
            return error_result(err);
        map_put(&cluster->store->networks, network->name, network);
    }
    return 0;
}
