/* A failure: a negative errno as the result, with a cause and perhaps a remedy for a person. */
#pragma once
#include "base/util.h"

#include <errno.h>

struct error {
    int code;   /* a positive errno */
    bool usage; /* the command line was wrong: the exit status is 2 */
    char cause[512];
    char hint[256];
};

PRINTF_LIKE(3, 4) void error_record(struct error *err, int code, const char *format, ...);
PRINTF_LIKE(2, 3) void error_record_hint(struct error *err, const char *format, ...);
PRINTF_LIKE(2, 3) void error_record_prefix(struct error *err, const char *format, ...);

/* Always negative. Inline, like the macros below, so that analysers see a failure as one. */
static inline int error_result(const struct error *err)
{
    int result = -err->code;

    return result < 0 ? result : -EIO;
}

/* Each gives the negative errno. Formats may use %m. error_set clears an earlier hint. */
#define error_set(err, code, ...) (error_record(err, code, __VA_ARGS__), error_result(err))
#define error_hint(err, ...) (error_record_hint(err, __VA_ARGS__), error_result(err))
/* Puts "CONTEXT: " before the cause. */
#define error_prefix(err, ...) (error_record_prefix(err, __VA_ARGS__), error_result(err))
#define error_usage(err, ...)                                                                      \
    (error_record(err, EINVAL, __VA_ARGS__), (err)->usage = true, error_result(err))

/* Prints "PROGRAM: error: CAUSE" and the hint on stderr, and returns the exit status. */
int error_report(const char *program, const struct error *err);
