#include "cli/drover/backup_file.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/xalloc.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <libgen.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <time.h>

#define LABEL_NAME "DROVER-BACKUP"
#define LABEL "format 1\n"
#define SUMS_NAME "SHA256SUMS"
#define BLOCK_SIZE_BYTES (256 << 10)

void backup_file_free(struct backup_file *file)
{
    progress_end(&file->progress);
    if (file->archive)
        archive_free(file->archive);
    strbuf_free(&file->sums);
    EVP_MD_CTX_free(file->hash);
    free(file->member);
}

/* Ends the sum of the last file, and begins that of `name` unless it is NULL. */
static void next_sum(struct backup_file *file, const char *name)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof(digest) + 1];

    if (file->member) {
        EVP_DigestFinal_ex(file->hash, digest, NULL);
        text_to_hex(digest, sizeof(digest), hex);
        strbuf_printf(&file->sums, "%s  %s\n", hex, file->member);
        free(take_ptr(&file->member));
    }
    if (!name)
        return;
    if (!file->hash)
        file->hash = EVP_MD_CTX_new();
    if (!file->hash || !EVP_DigestInit_ex(file->hash, EVP_sha256(), NULL))
        abort(); /* only for want of memory */
    file->member = xstrdup(name);
}

static int write_failed(const struct backup_file *file, struct error *err)
{
    int code = archive_errno(file->archive) > 0 ? archive_errno(file->archive) : EIO;

    return error_set(err, code, "cannot write the backup: %s", strerror(code));
}

static int write_header(struct backup_file *file, const char *name, mode_t mode, uint64_t size,
                        struct error *err)
{
    struct archive_entry *entry = archive_entry_new();

    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, time(NULL), 0);

    int status = archive_write_header(file->archive, entry);

    archive_entry_free(entry);
    return status < ARCHIVE_WARN ? write_failed(file, err) : 0;
}

static int write_text(struct backup_file *file, const char *name, const char *text,
                      struct error *err)
{
    if (write_header(file, name, S_IFREG | 0600, strlen(text), err) < 0)
        return error_result(err);
    return archive_write_data(file->archive, text, strlen(text)) < 0 ? write_failed(file, err) : 0;
}

int backup_file_begin(struct backup_file *file, int fd, struct error *err)
{
    file->archive = archive_write_new();
    file->progress = progress_start("backing up", 0);
    archive_write_set_format_gnutar(file->archive);
    archive_write_set_bytes_per_block(file->archive, BLOCK_SIZE_BYTES);
    archive_write_set_bytes_in_last_block(file->archive, 1);
    if (archive_write_open_fd(file->archive, fd) != ARCHIVE_OK)
        return write_failed(file, err);
    return write_text(file, LABEL_NAME, LABEL, err);
}

int backup_file_add_header(struct backup_file *file, const Pb__BackupFile *header,
                           struct error *err)
{
    next_sum(file, S_ISREG(header->mode) ? header->path : NULL);
    return write_header(file, header->path, header->mode, header->size_bytes, err);
}

int backup_file_add_bytes(struct backup_file *file, const void *bytes, size_t size,
                          struct error *err)
{
    if (!file->member)
        return error_set(err, EPROTO, "the head sent bytes that belong to no file");
    EVP_DigestUpdate(file->hash, bytes, size);
    progress_add(&file->progress, size);
    return archive_write_data(file->archive, bytes, size) < 0 ? write_failed(file, err) : 0;
}

int backup_file_end(struct backup_file *file, struct error *err)
{
    next_sum(file, NULL);
    if (write_text(file, SUMS_NAME, strbuf_text(&file->sums), err) < 0)
        return error_result(err);
    return archive_write_close(file->archive) == ARCHIVE_OK ? 0 : write_failed(file, err);
}

static int damaged(const char *how, struct error *err)
{
    error_set(err, EBADMSG, "the backup is damaged or cut off: %s", how ? how : "it ends early");
    return error_hint(err, "use another copy; nothing was changed");
}

/* Whether the member that is being read holds just this text. */
static bool member_is(struct archive *archive, struct archive_entry *entry, const char *text)
{
    size_t size = strlen(text);
    AUTO_FREE char *found = xmalloc(size + 1);

    return archive_entry_size(entry) == (la_int64_t)size &&
           archive_read_data(archive, found, size + 1) == (la_ssize_t)size &&
           memcmp(found, text, size) == 0;
}

static int read_label(struct archive *archive, int fd, struct error *err)
{
    struct archive_entry *entry = NULL;

    archive_read_support_format_tar(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    if (archive_read_open_fd(archive, fd, BLOCK_SIZE_BYTES) != ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) != ARCHIVE_OK ||
        !streq(archive_entry_pathname(entry) ?: "", LABEL_NAME)) {
        error_set(err, EINVAL, "this is not a backup of Drover");
        return error_hint(err, "name a file that 'drover backup' wrote");
    }
    if (member_is(archive, entry, LABEL))
        return 0;
    error_set(err, ENOTSUP, "the backup's format is not one that this release knows");
    return error_hint(err, "restore it with the release that made it");
}

/* No member is a link, so a plain relative name cannot lead out of the folder. */
static bool is_plain_member(struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry);
    AUTO_FREE char *framed = xasprintf("/%s/", name ? name : "..");
    mode_t type = archive_entry_filetype(entry);

    return !strstr(framed, "/../") && framed[1] != '/' && !archive_entry_hardlink(entry) &&
           !archive_entry_sparse_count(entry) && (type == AE_IFREG || type == AE_IFDIR);
}

static int create_member(const char *folder, struct archive_entry *entry, int *fd,
                         struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, archive_entry_pathname(entry));
    AUTO_FREE char *parent = xstrdup(path);
    mode_t mode = archive_entry_perm(entry) & 0755;

    if (archive_entry_filetype(entry) == AE_IFDIR) {
        if (ends_with(path, "/"))
            path[strlen(path) - 1] = '\0';
        return fs_make_dirs(path, mode, err);
    }
    if (fs_make_dirs(dirname(parent), 0700, err) < 0)
        return error_result(err);
    *fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return *fd < 0 ? error_set(err, errno, "cannot write %s: %m", path) : 0;
}

static int unpack_member(struct backup_file *file, struct archive_entry *entry, const char *folder,
                         struct error *err)
{
    AUTO_CLOSE int fd = -1;
    const void *bytes = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    int status;

    if (!is_plain_member(entry))
        return damaged("it holds something other than a file or a folder of the state", err);
    if (folder && create_member(folder, entry, &fd, err) < 0)
        return error_result(err);
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return 0;
    next_sum(file, archive_entry_pathname(entry));
    while ((status = archive_read_data_block(file->archive, &bytes, &size, &offset)) ==
           ARCHIVE_OK) {
        EVP_DigestUpdate(file->hash, bytes, size);
        progress_add(&file->progress, size);
        if (fd >= 0 && fs_write_all(fd, bytes, size) < 0)
            return error_set(err, errno, "cannot write in %s: %m", folder);
    }
    return status == ARCHIVE_EOF ? 0 : damaged(archive_error_string(file->archive), err);
}

int backup_file_unpack(int fd, const char *folder, struct error *err)
{
    AUTO_BACKUP_FILE struct backup_file file = { .archive = archive_read_new(),
                                                 .progress = progress_start("reading", 0) };
    struct archive_entry *entry = NULL;

    if (read_label(file.archive, fd, err) < 0)
        return error_result(err);
    while (archive_read_next_header(file.archive, &entry) == ARCHIVE_OK &&
           archive_entry_pathname(entry)) {
        if (streq(archive_entry_pathname(entry), SUMS_NAME)) {
            next_sum(&file, NULL);
            return member_is(file.archive, entry, strbuf_text(&file.sums))
                       ? 0
                       : damaged("its files do not match their checksums", err);
        }
        if (unpack_member(&file, entry, folder, err) < 0)
            return error_result(err);
    }
    return damaged(archive_error_string(file.archive), err);
}
