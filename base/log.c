#include "base/log.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static void (*_Atomic copy_line)(const char *line);
static pid_t copier; /* a forked child must not take the locks of its parent's threads */

void log_set_copy(void (*copy)(const char *line))
{
    copier = getpid();
    copy_line = copy;
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const labels[] = { "debug: ", "", "warning: ", "error: " };
    char message[2048], stamp[32], line[sizeof(message) + 128];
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
    snprintf(line, sizeof(line), "%s.%03dZ %.64s: %s%s\n", stamp, (int)(now_ms % 1000),
             program_invocation_short_name, labels[level], text_printable(message));
    dprintf(STDERR_FILENO, "%s", line);
    if (copy_line && getpid() == copier)
        copy_line(line);
    errno = saved;
}

void log_failure(const struct error *err)
{
    log_error("%s%s%s", err->cause, err->hint[0] ? "; " : "", err->hint);
}
