/*
 * The fuzz targets: one for each parser. To add one, add a row to targets.c, and seeds/NAME with a
 * starting input on each line. A line may have \n, \t, \\ and \xHH; "@PATTERN" stands for files.
 */
#pragma once
#include "proto/wire.h"

struct fuzz_target {
    const char *name;
    /* One of these. Each gets a copy of exactly the input's size, with a NUL only for a text. */
    void (*text)(char *text);
    void (*bytes)(uint8_t *bytes, size_t size);
};

extern const struct fuzz_target fuzz_targets[]; /* ends with a zeroed row */

void fuzz_run(const struct fuzz_target *target, const uint8_t *input, size_t size);
/* Returns how many there are. It reads them from below the current folder, the tree's root. */
size_t fuzz_each_seed(const struct fuzz_target *target,
                      void (*visit)(const struct fuzz_target *target, const uint8_t *input,
                                    size_t size));

/* For parsers that take a file: one in memory. Its path is valid until the next call. */
int fuzz_file(const void *bytes, size_t size, const char **path);

/* For parsers that take a folder. */
#define AUTO_FUZZ_FOLDER AUTO(fuzz_folder_remove)
char *fuzz_folder_new(void);
void fuzz_folder_add(const char *folder, const char *name, const char *text);
void fuzz_folder_remove(char **folder);

/* Takes a message off the input: a byte that picks its type, one for its size, and its body. */
bool fuzz_next_notice(uint8_t **bytes, size_t *size, const ProtobufCMessageDescriptor *const *types,
                      size_t n_types, struct frame *frame);

/* For a property that every input must have. */
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
_Noreturn void fuzz_fail(const char *condition);
void fuzz_require_harmless(const char *text); /* it has no control code */
