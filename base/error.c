#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void error_record(struct error *err, int code, const char *format, ...)
{
    struct error fresh = { .code = code }; /* the arguments may point into *err */
    va_list args;

    va_start(args, format);
    vsnprintf(fresh.cause, sizeof(fresh.cause), format, args);
    va_end(args);
    *err = fresh;
}

void error_record_hint(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(err->hint, sizeof(err->hint), format, args);
    va_end(args);
}

void error_record_prefix(struct error *err, const char *format, ...)
{
    char text[sizeof(err->cause) * 2 + 2];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(err->cause), format, args);
    va_end(args);
    snprintf(text + strlen(text), sizeof(err->cause) + 2, ": %s", err->cause);
    text_copy(err->cause, sizeof(err->cause), text);
}

int error_report(const char *program, const struct error *err)
{
    struct error shown = *err;

    fflush(stdout);
    fprintf(stderr, "%s: error: %s\n", program, text_printable(shown.cause));
    if (shown.hint[0])
        fprintf(stderr, "%s: hint: %s\n", program, text_printable(shown.hint));
    return err->usage ? 2 : 1;
}
