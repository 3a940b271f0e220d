/*
 * A backup is a tar of the state folder. Its first member says what it is, and its last has the
 * SHA-256 of every file between them, as sha256sum writes it.
 */
#pragma once
#include "base/progress.h"
#include "base/strbuf.h"
#include "proto/backup.pb-c.h"

#include <openssl/types.h>

struct error;

struct backup_file {
    struct archive *archive;
    struct progress progress;
    struct strbuf sums;
    EVP_MD_CTX *hash;
    char *member; /* the file being hashed, or NULL */
};

#define AUTO_BACKUP_FILE AUTO(backup_file_free)
void backup_file_free(struct backup_file *file);

/* These write to a zeroed one. A file's bytes follow its header. */
int backup_file_begin(struct backup_file *file, int fd, struct error *err);
int backup_file_add_header(struct backup_file *file, const Pb__BackupFile *header,
                           struct error *err);
int backup_file_add_bytes(struct backup_file *file, const void *bytes, size_t size,
                          struct error *err);
int backup_file_end(struct backup_file *file, struct error *err);

/* Checks a whole backup and, unless `folder` is NULL, unpacks it into that empty folder. */
int backup_file_unpack(int fd, const char *folder, struct error *err);
