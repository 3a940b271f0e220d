/* Image names as people write them. Both fail with -EINVAL. */
#pragma once
#include <stdint.h>

struct error;

#define IMAGE_NAME_SIZE 65

int image_check_name(const char *name, struct error *err);

/* NAME or NAME@N. Without N, *version is 0. */
int image_parse_ref(const char *text, char name[IMAGE_NAME_SIZE], uint32_t *version,
                    struct error *err);
