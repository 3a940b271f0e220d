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

char *text_printable(char *text)
{
    for (unsigned char *p = (unsigned char *)text; *p; p++) {
        /* Terminals also obey the C1 codes, U+0080 to U+009F. */
        if (p[0] == 0xc2 && p[1] >= 0x80 && p[1] <= 0x9f)
            p[0] = p[1] = '?';
        else if (*p < 0x20 || *p == 0x7f)
            *p = '?';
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
