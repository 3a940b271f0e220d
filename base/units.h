/* Numbers, sizes and durations as people write them. Parsers fail with -EINVAL or -ERANGE. */
#pragma once
#include "base/util.h"

struct error;

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* Decimal digits only, from `min` to `max`. */
int units_parse_uint(const char *text, uint64_t min, uint64_t max, uint64_t *out,
                     struct error *err);

/* "512M", "1.5g", "4GB", "4GiB": powers of 1024, rounded up. A bare number counts `bare_unit`s. */
int units_parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes, struct error *err);

/* "90s", "15m", "1h30m", "1.5h", "7d", "2w". A bare number is seconds. */
int units_parse_duration(const char *text, int64_t *seconds, struct error *err);

/* Returned by value, for use in an argument list: printf("%s", units_size(bytes).text). */
struct units_text {
    char text[32];
};
struct units_text units_size(uint64_t bytes);      /* "1.5 GiB" */
struct units_text units_date(int64_t seconds);     /* "2026-01-31 14:05", in local time */
struct units_text units_duration(int64_t seconds); /* "1h30m": the two largest units */
