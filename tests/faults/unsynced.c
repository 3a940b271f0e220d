#include "tests/faults/unsynced.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Never closed: closing any descriptor of a file would drop SQLite's locks on it. */
struct file {
    struct file *next;
    ino_t inode;
    int fd;
};

struct change {
    struct change *earlier;
    ino_t inode;     /* whose sync makes it last: the file's, or for a rename its new folder's */
    char *from, *to; /* of a rename */
    int fd;
    off_t offset, old_size;
    ssize_t size;
    char old_bytes[];
};

static struct file *files;
static struct change *latest;

static void *allocate(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        abort();
    return memory;
}

static int own_descriptor(int fd, ino_t inode)
{
    struct file *file = files;
    char path[64];

    while (file && file->inode != inode)
        file = file->next;
    if (file)
        return file->fd;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    file = allocate(sizeof(*file));
    *file = (struct file){ files, inode, open(path, O_RDWR | O_CLOEXEC) };
    files = file;
    return file->fd;
}

void unsynced_write(int fd, off_t offset, size_t size)
{
    struct stat st;

    if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
        return;

    struct change *change = allocate(sizeof(*change) + size);

    change->earlier = latest;
    change->inode = st.st_ino;
    change->fd = own_descriptor(fd, st.st_ino);
    change->offset = offset < 0 ? lseek(fd, 0, SEEK_CUR) : offset;
    change->old_size = st.st_size;
    change->size = pread(change->fd, change->old_bytes, size, change->offset);
    latest = change;
}

static char *absolute(int folder, const char *name)
{
    char link[64], base[PATH_MAX] = "", *path = NULL;

    snprintf(link, sizeof(link), "/proc/self/fd/%d", folder);
    if (*name != '/' &&
        readlink(folder == AT_FDCWD ? "/proc/self/cwd" : link, base, sizeof(base) - 1) < 0)
        abort();
    if (asprintf(&path, "%s/%s", base, name) < 0)
        abort();
    return path;
}

void unsynced_rename(int from_folder, const char *from, int to_folder, const char *to)
{
    struct stat st = { 0 };

    /* A daemon's socket is on no disk. */
    if (fstatat(from_folder, from, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(st.st_mode))
        return;

    struct change *change = allocate(sizeof(*change));
    char *folder = absolute(to_folder, to);

    stat(dirname(folder), &st);
    free(folder);
    change->earlier = latest;
    change->inode = st.st_ino;
    change->from = absolute(from_folder, from);
    change->to = absolute(to_folder, to);
    latest = change;
}

void unsynced_forget(int fd)
{
    struct stat st = { 0 };

    if (fd >= 0 && fstat(fd, &st) < 0)
        return;
    for (struct change **at = &latest, *change; (change = *at);) {
        if (fd >= 0 && change->inode != st.st_ino) {
            at = &change->earlier;
            continue;
        }
        *at = change->earlier;
        free(change->from);
        free(change->to);
        free(change);
    }
}

/* By system calls, since the library's own are the ones that are replaced. */
void unsynced_undo(void)
{
    for (const struct change *change = latest; change; change = change->earlier) {
        if (change->to) {
            syscall(SYS_renameat2, AT_FDCWD, change->to, AT_FDCWD, change->from, 0);
            continue;
        }
        if (change->size > 0)
            syscall(SYS_pwrite64, change->fd, change->old_bytes, change->size, change->offset);
        syscall(SYS_ftruncate, change->fd, change->old_size);
    }
}
