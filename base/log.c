#include "base/log.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const labels[] = { "debug: ", "", "warning: ", "error: " };
    char message[2048], stamp[32];
    int saved = errno;
    struct tm tm;
    va_list args;

    if (level == LOG_LEVEL_DEBUG && !getenv("DROVER_DEBUG"))
        return;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);

    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;

    strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&seconds, &tm));
    dprintf(STDERR_FILENO, "%s.%03dZ %s: %s%s\n", stamp, (int)(now_ms % 1000),
            program_invocation_short_name, labels[level], text_printable(message));
    errno = saved;
}

void log_failure(const struct error *err)
{
    log_error("%s%s%s", err->cause, err->hint[0] ? "; " : "", err->hint);
}
