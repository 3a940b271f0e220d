#include "base/textfile.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/strbuf.h"
#include "base/xalloc.h"

#include <iconv.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* Gives NULL if the bytes are not of that encoding, or hold a NUL. */
static char *convert(const char *encoding, const char *bytes, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    size_t room = size * 3;
    AUTO_FREE char *text = xcalloc(room + 1, 1);
    char *from = (char *)bytes, *to = text;

    if ((intptr_t)converter == -1)
        return NULL;

    bool whole = iconv(converter, &from, &size, &to, &room) != (size_t)-1;

    iconv_close(converter);
    return whole && strlen(text) == (size_t)(to - text) ? take_ptr(&text) : NULL;
}

/* Without a mark, the first character gives UTF-16 away: these files start with an ASCII one. */
static const char *wide_encoding(const char *bytes, size_t size)
{
    if (size < 2)
        return NULL;
    if (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    return memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]) ? "UTF-16BE" : NULL;
}

static void tidy(char *text)
{
    char *to = text;

    for (const char *from = text; *from; from++) {
        if (starts_with(from, BYTE_ORDER_MARK)) {
            from += strlen(BYTE_ORDER_MARK) - 1;
        } else if (starts_with(from, NO_BREAK_SPACE)) {
            from += strlen(NO_BREAK_SPACE) - 1;
            *to++ = ' ';
        } else if (*from != '\r') {
            *to++ = *from;
        } else if (from[1] != '\n') {
            *to++ = '\n';
        }
    }
    *to = '\0';
}

int textfile_decode(const char *bytes, size_t size, char **text, struct error *err)
{
    const char *wide = wide_encoding(bytes, size);

    if (size >= 4 &&
        (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "\xd0\xcf\x11\xe0", 4) == 0)) {
        error_set(err, EINVAL, "it is a workbook or an archive, not text");
        return error_hint(err, "save it as CSV or plain text");
    }
    *text = convert(wide ? wide : "UTF-8", bytes, size);
    if (!*text && !wide)
        *text = convert("WINDOWS-1252", bytes, size);
    if (!*text) {
        error_set(err, EINVAL, "it is not a text file");
        return error_hint(err, "save it as UTF-8");
    }
    tidy(*text);
    return 0;
}

int textfile_read(const char *path, size_t max_size, char **text, struct error *err)
{
    AUTO_STRBUF struct strbuf bytes = { 0 };

    if (fs_read(streq(path, "-") ? "/dev/stdin" : path, max_size, &bytes, err) < 0)
        return error_result(err);
    if (textfile_decode(strbuf_text(&bytes), bytes.length, text, err) < 0)
        return error_prefix(err, "%s", path);
    return 0;
}
