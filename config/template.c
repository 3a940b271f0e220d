#include "config/template.h"

#include "base/strbuf.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "config/resolve.h"

#define MAX_NAME_LENGTH 200

/* These give NULL for a name that has no value. */

static char *address_value(uint32_t address)
{
    return address ? xstrdup(ipv4_text(address).text) : NULL;
}

static char *network_value(const struct network_config *network, const char *key)
{
    if (!network)
        return NULL;
    if (streq(key, "network"))
        return xstrdup(network->name);
    if (streq(key, "subnet"))
        return xasprintf("%s/%u", ipv4_text(network->subnet).text, network->prefix_length);
    if (streq(key, "prefix"))
        return xasprintf("%u", network->prefix_length);
    if (streq(key, "netmask"))
        return address_value(ipv4_mask(network->prefix_length));
    if (streq(key, "gateway"))
        return address_value(network->gateway);
    return streq(key, "head") ? address_value(network->head) : NULL;
}

static char *interface_value(const struct interface_config *interface, const char *key)
{
    if (streq(key, "address"))
        return address_value(interface->address);
    if (streq(key, "mac"))
        return interface->mac[0] ? xstrdup(interface->mac) : NULL;
    return network_value(interface->network, key);
}

/* The rest of `name` after `part` and a dot. The part may have dots of its own. */
static const char *after_part(const char *name, const char *part)
{
    const char *rest = starts_with(name, part);

    return rest && *rest == '.' ? rest + 1 : NULL;
}

/* A setting as it was written, with a list's items separated by commas. */
static char *setting_value(const struct value *map, const char *name)
{
    const struct value *value = value_get(map, name);

    if (value && value->kind != VALUE_MAP) {
        struct strbuf text = { 0 };

        for (size_t i = 0; i < value_count(value); i++)
            strbuf_printf(&text, "%s%s", i ? "," : "", value_item(value, i)->text);
        return text_printable(strbuf_take(&text));
    }
    for (size_t i = 0; map->kind == VALUE_MAP && i < map->count; i++) {
        const char *rest = after_part(name, map->members[i].key->text);
        char *found = rest ? setting_value(map->members[i].value, rest) : NULL;

        if (found)
            return found;
    }
    return NULL;
}

static char *node_value(const struct node_config *node, const char *key)
{
    const char *rest = after_part(key, "interfaces");

    for (size_t i = 0; rest && i < node->n_interfaces; i++) {
        const char *own = after_part(rest, node->interfaces[i].name);
        char *found = own ? interface_value(&node->interfaces[i], own) : NULL;

        if (found)
            return found;
    }
    /* As written, these are the first of a range and not this node's. */
    if (rest || after_part(key, "power"))
        return NULL;
    if (streq(key, "name"))
        return xstrdup(node->name);
    if (streq(key, "image"))
        return xstrdup(node->image);
    if (streq(key, "role"))
        return xstrdup(field_find(node_fields, "role")->choices[node->role]);
    if (streq(key, "profiles"))
        return strlist_join(&node->profiles, ",");
    if (streq(key, "features"))
        return strlist_join(&node->features, ",");
    return interface_value(node_boot_interface(node), key) ?: setting_value(node->merged, key);
}

static char *look_up(const struct cluster *cluster, const struct node_config *node,
                     const char *name)
{
    const char *rest = after_part(name, "node");

    if (rest)
        return node_value(node, rest);
    if (streq(name, "\"{{\""))
        return xstrdup("{{");
    if (streq(name, "cluster.name") || streq(name, "cluster"))
        return xstrdup(cluster->name);
    if (streq(name, "head.address"))
        return node_value(node, "head");
    rest = after_part(name, "networks");
    for (size_t i = 0; rest && i < cluster->n_networks; i++) {
        const char *own = after_part(rest, cluster->networks[i].name);

        if (own && !strchr(own, '.'))
            return network_value(&cluster->networks[i], own);
    }
    return NULL;
}

static int fail_at(const char *text, const char *at, struct error *err)
{
    unsigned line = 1;

    for (const char *c = text; c < at; c++)
        line += *c == '\n';
    error_record_prefix(err, "line %u", line);
    return error_hint(err, "names are like {{node.name}}, {{node.address}} and {{node.vars.NAME}};"
                           " write {{\"{{\"}} for two braces, or use 'source' for plain text");
}

int template_render(const struct cluster *cluster, const struct node_config *node, const char *text,
                    size_t size, bool secret, struct strbuf *out, struct error *err)
{
    const char *at = text, *end = text + size;

    if (memchr(text, '\0', size)) {
        error_record(err, EINVAL, "line 1: this is UTF-16, or not text at all");
        return error_hint(err, "save it as UTF-8, or use 'source' in place of 'template'");
    }
    for (const char *open; (open = memmem(at, end - at, "{{", 2));) {
        const char *close = memmem(open, MIN(end - open, MAX_NAME_LENGTH), "}}", 2);

        if (!close) {
            error_record(err, EINVAL, "'{{' is not closed");
            return fail_at(text, open, err);
        }

        AUTO_FREE char *between = xstrndup(open + 2, close - open - 2);
        char *name = text_trim(between);
        AUTO_FREE char *value = look_up(cluster, node, name);

        if (!value) {
            error_record(err, EINVAL, "{{%s}} has no value on %s",
                         secret ? "..." : text_printable(name), node->name);
            return fail_at(text, open, err);
        }
        strbuf_add(out, at, open - at);
        strbuf_puts(out, value);
        at = close + 2;
    }
    strbuf_add(out, at, end - at);
    return 0;
}
