/* Writes a tree of values through libyaml's emitter. */
#include "base/strbuf.h"
#include "config/value.h"

#include <yaml.h>

#define LINE_WIDTH 100

static int append(void *out, unsigned char *bytes, size_t size)
{
    strbuf_add(out, bytes, size);
    return 1;
}

static bool is_flat(const struct value *value)
{
    for (size_t i = 0; i < value->count; i++) {
        enum value_kind kind = value->members[i].value->kind;

        if (kind == VALUE_MAP || kind == VALUE_EMPTY) /* in braces, that would become '' */
            return false;
    }
    return true;
}

static int add_scalar(yaml_document_t *document, const struct value *value)
{
    const char *text = value->kind == VALUE_NULL ? "null" : value->text;
    bool looks_null = !*text || streq(text, "~") || strcasecmp(text, "null") == 0;

    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    value->kind == VALUE_TEXT && looks_null
                                        ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                        : YAML_ANY_SCALAR_STYLE);
}

/* Returns the node's id, or 0 on failure. */
static int add_value(yaml_document_t *document, const struct value *value)
{
    int id;

    if (value->kind == VALUE_LIST)
        id = yaml_document_add_sequence(document, NULL, YAML_FLOW_SEQUENCE_STYLE);
    else if (value->kind == VALUE_MAP)
        id = yaml_document_add_mapping(
            document, NULL, is_flat(value) ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE);
    else
        return add_scalar(document, value);
    for (size_t i = 0; id && i < value->count; i++) {
        const struct member *member = &value->members[i];
        int key = member->key ? add_scalar(document, member->key) : -1;
        int child = add_value(document, member->value);

        if (!key || !child ||
            !(member->key ? yaml_document_append_mapping_pair(document, id, key, child)
                          : yaml_document_append_sequence_item(document, id, child)))
            return 0;
    }
    return id;
}

int value_write(const struct value *value, struct strbuf *out, struct error *err)
{
    yaml_emitter_t emitter;
    yaml_document_t document;
    bool written = false;

    if (!yaml_emitter_initialize(&emitter))
        return error_set(err, ENOMEM, "out of memory");
    yaml_emitter_set_output(&emitter, append, out);
    yaml_emitter_set_width(&emitter, LINE_WIDTH);
    yaml_emitter_set_unicode(&emitter, 1);
    if (yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1)) {
        if (add_value(&document, value))
            written = yaml_emitter_dump(&emitter, &document); /* which deletes the document */
        else
            yaml_document_delete(&document);
    }
    yaml_emitter_delete(&emitter);
    return written ? 0 : error_set(err, EINVAL, "cannot write the configuration as YAML");
}
