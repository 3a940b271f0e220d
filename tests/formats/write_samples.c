/* Prints a sample frame of each message, as "NAME HEX". make-fixture builds it against a release.
 */
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "proto/wire.h"
#include "tests/formats/sample.h"

#include <stdio.h>

#define MAX_DEPTH 4

extern const ProtobufCMessageDescriptor *const message_types[];

static ProtobufCMessage *make_sample(const ProtobufCMessageDescriptor *type, int depth);

/* Of an enum's values, the last: it moves if any before it does. */
static void set_value(const ProtobufCFieldDescriptor *field, void *value, int depth)
{
    const ProtobufCEnumDescriptor *choices = field->descriptor;
    const uint32_t number = sample_number(field->name);

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        *(char **)value = xstrdup(field->name);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)value =
            (ProtobufCBinaryData){ strlen(field->name), (uint8_t *)xstrdup(field->name) };
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        *(ProtobufCMessage **)value = make_sample(field->descriptor, depth + 1);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        *(int *)value = choices->values[choices->n_values - 1].value;
        break;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)value = 1;
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)value = number;
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
        *(uint64_t *)value = number;
        break;
    default:
        *(uint32_t *)value = number;
    }
}

static ProtobufCMessage *make_sample(const ProtobufCMessageDescriptor *type, int depth)
{
    char *message = xmalloc(type->sizeof_message);

    protobuf_c_message_init(type, message);
    for (unsigned i = 0; i < type->n_fields && depth < MAX_DEPTH; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        void *value = message + field->offset;

        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            *(size_t *)(message + field->quantifier_offset) = 1;
            value = *(void **)value = xcalloc(1, sizeof(ProtobufCBinaryData));
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            *(uint32_t *)(message + field->quantifier_offset) = field->id;
        }
        set_value(field, value, depth);
    }
    return (ProtobufCMessage *)message;
}

int main(void)
{
    for (const ProtobufCMessageDescriptor *const *type = message_types; *type; type++) {
        AUTO_STRBUF struct strbuf frame = { 0 };
        AUTO_MESSAGE ProtobufCMessage *sample = make_sample(*type, 0);

        wire_encode(&frame, FRAME_REQUEST, 1, sample);
        printf("%s ", (*type)->short_name);
        for (size_t i = 0; i < frame.length; i++)
            printf("%02x", (unsigned char)frame.data[i]);
        putchar('\n');
    }
    return 0;
}
