#include "base/units.h"

#include "base/error.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define DIGITS "0123456789"
#define LARGEST 0x1p62L

static const struct {
    char letter;
    int64_t seconds;
} periods[] = { { 'w', 604800 }, { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };

int units_parse_uint(const char *text, uint64_t min, uint64_t max, uint64_t *out, struct error *err)
{
    if (!*text || text[strspn(text, DIGITS)])
        return error_set(err, EINVAL, "'%s' is not a whole number", text);
    errno = 0;

    uint64_t value = strtoull(text, NULL, 10);

    if (errno || value < min || value > max)
        return error_set(err, ERANGE, "%s is not between %" PRIu64 " and %" PRIu64, text, min, max);
    *out = value;
    return 0;
}

/* Reads "12" or "1.5". strtod would also take signs, exponents, hex and "inf". */
static bool read_decimal(const char **at, long double *value)
{
    const char *p = *at;
    long double divisor = 1;

    if (!isdigit((unsigned char)*p))
        return false;
    for (*value = 0; isdigit((unsigned char)*p); p++)
        *value = *value * 10 + (*p - '0');
    if (*p == '.' && isdigit((unsigned char)p[1])) {
        for (p++; isdigit((unsigned char)*p); p++) {
            *value = *value * 10 + (*p - '0');
            divisor *= 10;
        }
    }
    *value /= divisor;
    *at = p + strspn(p, " ");
    return true;
}

/* The bytes in a unit such as "G" or "GiB", or 0 if it is none. */
static uint64_t size_unit(const char *text)
{
    static const char letters[] = "BKMGTP";
    const char *letter = strchr(letters, toupper((unsigned char)*text++));

    if (!letter)
        return 0;
    if (*text && (letter == letters || (strcasecmp(text, "B") != 0 && strcasecmp(text, "iB") != 0)))
        return 0;
    return UINT64_C(1) << (10 * (letter - letters));
}

int units_parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes, struct error *err)
{
    const char *at = text;
    long double value = 0;
    uint64_t unit = 0;

    if (read_decimal(&at, &value))
        unit = *at ? size_unit(at) : bare_unit;
    if (!unit) {
        error_set(err, EINVAL, "'%s' is not a size", text);
        return error_hint(err, "write a number and K, M, G or T, as in 512M");
    }
    value *= unit;
    if (!(value < LARGEST))
        return error_set(err, ERANGE, "the size '%s' is too large", text);
    *bytes = (uint64_t)value + ((uint64_t)value < value);
    return 0;
}

static int64_t period_seconds(char letter)
{
    for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
        if (periods[i].letter == letter)
            return periods[i].seconds;
    }
    return 0;
}

int units_parse_duration(const char *text, int64_t *seconds, struct error *err)
{
    const char *at = text;
    long double total = 0, value = 0;

    do {
        bool first = at == text;
        int64_t unit = 0;

        if (read_decimal(&at, &value))
            unit = *at ? period_seconds(*at++) : first;
        if (!unit) {
            error_set(err, EINVAL, "'%s' is not a duration", text);
            return error_hint(err, "write a number and s, m, h, d or w, as in 90s or 1h30m");
        }
        total += value * unit;
        at += strspn(at, " ");
    } while (*at);
    if (!(total <= INT32_MAX))
        return error_set(err, ERANGE, "the duration '%s' is too long: 68 years is the most", text);
    *seconds = (int64_t)(total + 0.5L);
    return 0;
}

struct units_text units_size(uint64_t bytes)
{
    static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB" };
    struct units_text out;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1024 && unit + 1 < ARRAY_SIZE(names); unit++)
        value /= 1024;
    snprintf(out.text, sizeof(out.text), "%.*f %s", unit && value < 10, value, names[unit]);
    return out;
}

struct units_text units_duration(int64_t seconds)
{
    struct units_text out;
    size_t unit = 1; /* days read better than weeks */

    while (unit + 1 < ARRAY_SIZE(periods) && seconds < periods[unit].seconds)
        unit++;

    int64_t rest = seconds % periods[unit].seconds;
    int length = snprintf(out.text, sizeof(out.text), "%" PRId64 "%c",
                          seconds / periods[unit].seconds, periods[unit].letter);

    if (unit + 1 < ARRAY_SIZE(periods) && rest >= periods[unit + 1].seconds)
        snprintf(out.text + length, sizeof(out.text) - length, "%d%c",
                 (int)(rest / periods[unit + 1].seconds), periods[unit + 1].letter);
    return out;
}

struct units_text units_date(int64_t seconds)
{
    struct units_text date = { "" };
    const time_t when = seconds;
    struct tm local;

    if (localtime_r(&when, &local))
        strftime(date.text, sizeof(date.text), "%F %R", &local);
    return date;
}
