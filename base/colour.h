/* Colour on a terminal. */
#pragma once
#include "base/util.h"

#define COLOUR_PLAIN "\033[0m"
#define COLOUR_BOLD "\033[1m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_CYAN "\033[36m"

/* Whether stdout is a terminal that has colours, and NO_COLOR does not forbid them. */
static inline bool colour_is_wanted(void)
{
    const char *terminal = getenv("TERM");

    return isatty(STDOUT_FILENO) && is_empty(getenv("NO_COLOR")) &&
           !(terminal && streq(terminal, "dumb"));
}

/* The code, or "" if colour is not wanted. */
static inline const char *colour_code(const char *code)
{
    return colour_is_wanted() ? code : "";
}
