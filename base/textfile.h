/* Text files as people save them. */
#pragma once
#include <stddef.h>

struct error;

/*
 * Gives UTF-8 with "\n" for line ends, no byte-order mark and plain spaces for no-break ones. It
 * takes UTF-16 too, and Windows-1252 where the bytes are not UTF-8. The caller frees *text.
 */
int textfile_decode(const char *bytes, size_t size, char **text, struct error *err);

/* The same for a file, or stdin for "-". A cause names the file. */
int textfile_read(const char *path, size_t max_size, char **text, struct error *err);
