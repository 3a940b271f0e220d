/* What --json needs beyond jansson. */
#pragma once
#include <jansson.h>

/* A string, with '?' for each byte that is not UTF-8. */
json_t *json_text(const char *text);
/* The same, but null for a NULL or empty one. */
json_t *json_text_or_null(const char *text);
json_t *json_text_array(char *const *texts, size_t count);

/* Prints it on stdout, and frees it. */
void json_print(json_t *value);
