/* A list of strings that it owns. A zeroed one is empty. */
#pragma once
#include "base/util.h"

struct strbuf;

struct strlist {
    char **items; /* NULL until something is added; then followed by a NULL, as exec needs */
    size_t count;
};

#define AUTO_STRLIST AUTO(strlist_free)

void strlist_add(struct strlist *list, const char *text);
void strlist_add_owned(struct strlist *list, char *text);
PRINTF_LIKE(2, 3) void strlist_addf(struct strlist *list, const char *format, ...);
void strlist_add_vector(struct strlist *list, const char *const *vector);
#define STRLIST_ADD(list, ...) strlist_add_vector(list, (const char *const[]){ __VA_ARGS__, NULL })

/* Adds the parts of `text` between any of `separators`, leaving out empty ones. */
void strlist_split(struct strlist *list, const char *text, const char *separators);
char *strlist_join(const struct strlist *list, const char *separator);
bool strlist_contains(const struct strlist *list, const char *text);
void strlist_remove(struct strlist *list, size_t index);
void strlist_sort(struct strlist *list); /* as strcmp does */
void strlist_free(struct strlist *list);

/* Arguments and environments travel as bytes, each string followed by a NUL. */
void strlist_pack(const struct strlist *list, struct strbuf *out);
void strlist_unpack(struct strlist *list, const void *bytes, size_t size);

/* For a list of NAME=VALUE. strlist_setenv replaces an earlier value. */
PRINTF_LIKE(3, 4)
void strlist_setenv(struct strlist *env, const char *name, const char *format, ...);
void strlist_unsetenv(struct strlist *env, const char *name);
const char *strlist_getenv(const struct strlist *env, const char *name); /* NULL if unset */
/* Copies those of the named variables that this process has. */
void strlist_pass_env(struct strlist *env, const char *const *names, size_t count);
