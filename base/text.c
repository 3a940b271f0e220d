#include "base/text.h"

#include <ctype.h>

bool text_copy(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    bool whole = from[length] == '\0';

    memmove(to, from, length);
    to[length] = '\0';
    return whole;
}

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t read_character(const unsigned char *text, uint32_t *code)
{
    static const uint32_t lowest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    size_t length = *text < 0x80 ? 1 : *text < 0xc0 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;

    *code = length > 1 ? *text & (0xff >> length) : *text;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    return *code < lowest[length] || *code > 0x10ffff ? 0 : length;
}

/* C0, DEL and C1; Unicode's line breaks; and the marks that turn the text after them round. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

char *text_printable(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at;) {
        uint32_t code = 0;
        size_t length = read_character(at, &code);

        /* A terminal that is not in UTF-8 takes a stray byte for a C1 code. */
        if (!length || is_control(code))
            memset(at, '?', MAX(length, 1));
        at += MAX(length, 1);
    }
    return text;
}

char *text_trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static const char digits[] = "0123456789abcdef";

void text_to_hex(const void *bytes, size_t size, char *hex)
{
    const uint8_t *in = bytes;

    for (size_t i = 0; i < size; i++) {
        *hex++ = digits[in[i] >> 4];
        *hex++ = digits[in[i] & 15];
    }
    *hex = '\0';
}

bool text_from_hex(const char *hex, void *bytes, size_t size)
{
    uint8_t *out = bytes;

    if (strlen(hex) != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        const char *high = strchr(digits, tolower((unsigned char)hex[2 * i]));
        const char *low = strchr(digits, tolower((unsigned char)hex[2 * i + 1]));

        if (!high || !low)
            return false;
        out[i] = (uint8_t)((high - digits) << 4 | (low - digits));
    }
    return true;
}
