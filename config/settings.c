/* Resolved settings as text: for people to read, and for comparing. */
#include "base/strbuf.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "config/resolve.h"

static void list_struct(const struct field *fields, const struct value *map, const char *prefix,
                        struct settings *out);

static char *format_value(const struct value *value)
{
    struct strbuf text = { 0 };

    for (size_t i = 0; i < value_count(value); i++) {
        const char *item = value_item(value, i)->text;
        const char *quote = value_count(value) > 1 && (!*item || strchr(item, ' ')) ? "\"" : "";

        strbuf_printf(&text, "%s%s%s%s", i ? " " : "", quote, item, quote);
    }
    return text_printable(strbuf_take(&text));
}

/* `member` is NULL if the key is absent. */
static void list_member(const struct field *field, const char *prefix, const char *name,
                        const struct member *member, struct settings *out)
{
    const struct value *value = member ? member->value : NULL;

    if (!value && field->shape != SHAPE_STRUCT && is_empty(field->fallback))
        return;

    AUTO_FREE char *key = xasprintf("%s%s%s", prefix, *prefix ? "." : "", name);

    if (field->shape == SHAPE_STRUCT) {
        list_struct(field->fields, value, key, out);
    } else if (!value) {
        *ARRAY_PUSH(out->items, out->count) =
            (struct setting){ take_ptr(&key), xstrdup(field->fallback), xstrdup("default") };
    } else if (field->shape == SHAPE_NAMED) {
        for (size_t i = 0; i < value->count; i++)
            list_member(field->item, key, value->members[i].key->text, &value->members[i], out);
    } else {
        *ARRAY_PUSH(out->items, out->count) = (struct setting){
            take_ptr(&key),
            field->per_node && value->count > 1 ? xasprintf("a list of %zu", value->count)
                                                : format_value(value),
            xasprintf("%s, line %u", member->origin ? member->origin : "file", value->line),
        };
    }
}

static void list_struct(const struct field *fields, const struct value *map, const char *prefix,
                        struct settings *out)
{
    for (const struct field *field = fields; field; field = field_next(field))
        list_member(field, prefix, field->name, value_member(map, field->name), out);
}

void settings_list(const struct field *fields, const struct value *map, struct settings *out)
{
    list_struct(fields, map, "", out);
}

void settings_replace(struct settings *settings, const char *key, const char *value)
{
    for (size_t i = 0; i < settings->count; i++) {
        if (streq(settings->items[i].key, key)) {
            free(settings->items[i].value);
            settings->items[i].value = xstrdup(value);
        }
    }
}

void node_settings(const struct node_config *node, struct settings *out)
{
    settings_list(node_fields, node->merged, out);
    machine_settings(node, out);
    for (size_t i = 0; i < node->n_interfaces; i++) {
        const struct interface_config *interface = &node->interfaces[i];
        AUTO_FREE char *address = xasprintf("interfaces.%s.address", interface->name);
        AUTO_FREE char *mac = xasprintf("interfaces.%s.mac", interface->name);
        AUTO_FREE char *address6 = xasprintf("interfaces.%s.address6", interface->name);
        AUTO_FREE char *guid = xasprintf("interfaces.%s.guid", interface->name);
        AUTO_FREE char *guid_text = xasprintf("0x%016jx", (uintmax_t)interface->guid);
        const char *v6 = interface->address6 ? interface->address6 : "";

        settings_replace(out, address,
                         interface->address ? ipv4_text(interface->address).text : v6);
        settings_replace(out, address6, v6);
        settings_replace(out, guid, guid_text);
        settings_replace(out, mac, interface->mac);
    }
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        free(settings->items[i].key);
        free(settings->items[i].value);
        free(settings->items[i].origin);
    }
    free(settings->items);
    *settings = (struct settings){ 0 };
}
