/* A daemon's log: one line for each call, on stderr. Safe from any thread. */
#pragma once
#include "base/util.h"

struct error;

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

/* Debug lines show only when DROVER_DEBUG is set. Control codes become '?'. Keeps errno. */
PRINTF_LIKE(2, 3) void log_line(enum log_level level, const char *format, ...);

#define log_debug(...) log_line(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)

/* Also passes each line, with its newline, to `copy`, on whichever thread logs it. */
void log_set_copy(void (*copy)(const char *line));

/* Logs the cause and the hint as an error. */
void log_failure(const struct error *err);
