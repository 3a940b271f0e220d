#include "images/source/pack.h"

#include "base/error.h"
#include "base/progress.h"
#include "base/spawn.h"
#include "base/xalloc.h"
#include "images/source/read.h"
#include "images/source/scratch.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/statvfs.h>

#define COPY_SIZE (256 << 10)
#define SQUASHFS_START "hsqs"

/* Larger blocks would make every first read on a node fetch more. */
static const char *const packer_argv[] = {
    "tar2sqfs",          "--quiet",
    "--no-skip",         "--no-tail-packing",
    "--compressor=zstd", "--comp-extra=level=9",
    "--block-size=128K", "--force",
    "/proc/self/fd/3",   NULL,
};

struct packer {
    const struct tree *tree;
    struct archive *tar;
    char *buffer;
    struct progress progress;
};

static int write_failure(const struct packer *packer, struct error *err)
{
    return error_set(err, archive_errno(packer->tar), "cannot pack the image: %s",
                     archive_error_string(packer->tar));
}

static int write_bytes(struct packer *packer, const struct inode *inode, struct error *err)
{
    const char *path = inode->disk_path;
    AUTO_CLOSE int own = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    int fd = path ? own : packer->tree->spool_fd;
    struct stat st;

    if (fd < 0)
        return error_set(err, errno, "cannot read %s: %m", path);
    for (uint64_t done = 0; done < inode->size;) {
        ssize_t got = pread(fd, packer->buffer, MIN(COPY_SIZE, inode->size - done),
                            (off_t)(inode->spool_offset + done));

        if (got <= 0)
            return error_set(err, got ? errno : EIO, "cannot read %s: %s",
                             path ? path : "a temporary file",
                             got ? strerror(errno) : "it changed meanwhile");
        if (archive_write_data(packer->tar, packer->buffer, got) != got)
            return write_failure(packer, err);
        done += got;
        progress_add(&packer->progress, got);
    }
    if (path && (fstat(fd, &st) < 0 || (uint64_t)st.st_size != inode->size))
        return error_set(err, EIO, "cannot read %s: it changed meanwhile", path);
    return 0;
}

static void describe(const struct inode *inode, struct archive_entry *entry)
{
    archive_entry_set_mode(entry, inode->mode);
    archive_entry_set_uid(entry, inode->uid);
    archive_entry_set_gid(entry, inode->gid);
    archive_entry_set_mtime(entry, inode->mtime, 0);
    if (inode->packed_as) {
        archive_entry_copy_hardlink(entry, inode->packed_as);
        return;
    }
    archive_entry_set_size(entry, (la_int64_t)inode->size);
    archive_entry_set_rdev(entry, inode->device);
    if (inode->link_target)
        archive_entry_copy_symlink(entry, inode->link_target);
    for (const struct xattr *xattr = inode->xattrs; xattr < inode->xattrs + inode->n_xattrs;
         xattr++)
        archive_entry_xattr_add_entry(entry, xattr->name, xattr->value, xattr->size);
}

static int write_inode(struct packer *packer, struct inode *inode, const char *path,
                       struct error *err)
{
    struct archive_entry *entry = archive_entry_new();

    archive_entry_copy_pathname(entry, path);
    describe(inode, entry);

    int status = archive_write_header(packer->tar, entry);

    archive_entry_free(entry);
    if (status != ARCHIVE_OK)
        return write_failure(packer, err);
    if (inode->packed_as)
        return 0;
    inode->packed_as = xstrdup(path);
    return inode->size ? write_bytes(packer, inode, err) : 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct dentry *const *)a)->name, (*(struct dentry *const *)b)->name);
}

static int write_dentry(struct packer *packer, const struct dentry *dentry, const char *path,
                        struct error *err)
{
    size_t count = map_count(&dentry->children);
    AUTO_FREE struct dentry **children = xcalloc(count + 1, sizeof(*children));
    struct map_cursor at = map_start(&dentry->children);

    if (write_inode(packer, dentry->inode, path, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < count; i++)
        children[i] = map_next(&at);
    qsort(children, count, sizeof(*children), compare_names);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *child_path = xasprintf("%s/%s", path, children[i]->name);

        if (write_dentry(packer, children[i], child_path, err) < 0)
            return error_result(err);
    }
    return 0;
}

static int write_tar(const struct tree *tree, int fd, struct error *err)
{
    struct packer packer = { tree, archive_write_new(), xmalloc(COPY_SIZE), { 0 } };
    uint64_t total = 0;
    int result = 0;

    for (size_t i = 0; i < tree->n_inodes; i++)
        total += tree->inodes[i]->size;
    packer.progress = progress_start("packing", total);
    if (archive_write_set_format_pax_restricted(packer.tar) != ARCHIVE_OK ||
        archive_write_set_options(packer.tar, "hdrcharset=BINARY,xattrheader=LIBARCHIVE") !=
            ARCHIVE_OK ||
        archive_write_set_bytes_per_block(packer.tar, 0) != ARCHIVE_OK ||
        archive_write_open_fd(packer.tar, fd) != ARCHIVE_OK)
        result = write_failure(&packer, err);
    if (result == 0)
        result = write_dentry(&packer, tree->root, ".", err);
    if (result == 0 && archive_write_close(packer.tar) != ARCHIVE_OK)
        result = write_failure(&packer, err);
    if (result < 0)
        archive_write_fail(packer.tar);
    progress_end(&packer.progress);
    archive_write_free(packer.tar);
    free(packer.buffer);
    return result;
}

static int packer_failure(int fd, int status, struct error *err)
{
    struct statvfs fs;

    if (fstatvfs(fd, &fs) == 0 && fs.f_bavail * fs.f_frsize < COPY_SIZE) {
        error_set(err, ENOSPC, "cannot write the squashfs: %s", strerror(ENOSPC));
        return error_hint(err, "make room, or set TMPDIR to another folder");
    }
    return error_set(err, EIO, "tar2sqfs failed with status %d", spawn_exit_code(status));
}

int pack_tree(struct tree *tree, int fd, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot make a pipe: %m");

    const int fds[] = { ends[0], -1, STDERR_FILENO, fd };
    const struct spawn packer = {
        .argv = packer_argv, .fds = fds, .n_fds = ARRAY_SIZE(fds), .dies_with_parent = true
    };
    pid_t pid = spawn_start(&packer, err);
    AUTO_CLOSE int to_packer = ends[1];

    close(ends[0]);
    if (pid < 0)
        return pid == -ENOENT ? error_hint(err, "install squashfs-tools-ng") : pid;
    fcntl(to_packer, F_SETPIPE_SZ, 4 * COPY_SIZE);

    int result = write_tar(tree, to_packer, err);

    if (result < 0 && result != -EPIPE)
        kill(pid, SIGKILL);
    close_fd(&to_packer);

    int status = spawn_wait(pid);

    if (result < 0 && result != -EPIPE)
        return result;
    return status ? packer_failure(fd, status, err) : result;
}

static bool is_squashfs(int fd)
{
    char start[sizeof(SQUASHFS_START)] = "";

    return pread(fd, start, sizeof(start) - 1, 0) > 0 && streq(start, SQUASHFS_START);
}

/* With `fd`, what the source names is open. */
static int read_source(struct tree *tree, const char *source, int fd, struct error *err)
{
    struct stat st;

    if (fd < 0)
        return read_container(tree, source, err);
    if (fstat(fd, &st) == 0 && S_ISDIR(st.st_mode))
        return read_folder(tree, source, err);
    if (isatty(fd))
        return error_set(err, EINVAL, "it is a terminal, not a tar archive");
    return read_tar(tree, fd, err);
}

int pack_source(const char *source, struct strlist *warnings, struct error *err)
{
    AUTO_TREE struct tree tree = tree_new();
    AUTO_CLOSE int from = -1;
    bool is_stdin = streq(source, "-");

    if (!is_container(source)) {
        from =
            is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(source, O_RDONLY | O_CLOEXEC);
        if (from < 0)
            return error_set(err, errno, "cannot open %s: %m", source);
        if (is_squashfs(from))
            return take_fd(&from);
    }
    if (read_source(&tree, source, from, err) < 0)
        return error_prefix(err, "%s", is_stdin ? "standard input" : source);
    if (map_count(&tree.root->children) == 0)
        return error_set(err, EINVAL, "%s is empty", source);
    tree_describe_losses(&tree, warnings);

    AUTO_CLOSE int fd = scratch_file(err);

    if (fd < 0 || pack_tree(&tree, fd, err) < 0)
        return error_result(err);
    return take_fd(&fd);
}
