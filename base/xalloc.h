/* Allocators that abort when memory runs out. Bound a length from outside before passing it. */
#pragma once
#include "base/util.h"

#include <stdarg.h>

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *memory, size_t size); /* adds a NUL after the copy */
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list args);

/* Makes room for element `count` of an array that has only ever grown through this call. */
NEVER_NULL void *xgrow(void *array, size_t count, size_t size);

/* Appends a zeroed element and gives its address: *ARRAY_PUSH(ids, n_ids) = id; */
#define ARRAY_PUSH(array, count)                                                                   \
    ((array) = xgrow(array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++])
