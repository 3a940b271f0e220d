#include "base/json.h"

#include "base/xalloc.h"

#define MAX_SEQUENCE 4

/* The length of the UTF-8 character at `text`, or 0. jansson does the checking. */
static size_t character_length(const char *text)
{
    for (size_t length = 1; length <= MAX_SEQUENCE && text[length - 1]; length++) {
        json_t *valid = json_stringn(text, length);

        if (valid) {
            json_decref(valid);
            return length;
        }
    }
    return 0;
}

json_t *json_text(const char *text)
{
    json_t *value = json_string(text);

    if (value)
        return value;

    AUTO_FREE char *copy = xstrdup(text);

    for (char *at = copy; *at;) {
        size_t length = character_length(at);

        if (!length)
            *at = '?';
        at += length ? length : 1;
    }
    return json_string(copy);
}

json_t *json_text_or_null(const char *text)
{
    return is_empty(text) ? json_null() : json_text(text);
}

json_t *json_text_array(char *const *texts, size_t count)
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_text(texts[i]));
    return array;
}

void json_print(json_t *value)
{
    /* Escaped, the C1 codes in a text cannot reach a terminal. */
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(value);
}
