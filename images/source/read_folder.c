#include "base/error.h"
#include "base/xalloc.h"
#include "images/source/read.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <fcntl.h>

struct reader {
    struct tree *tree;
    struct archive *disk;
    size_t root_length;
    struct map links; /* from a device and inode number to a struct inode */
};

static int read_entry(struct reader *reader, const char *path, struct error *err);

static int read_entries(struct reader *reader, const char *path, struct error *err)
{
    AUTO_STRLIST struct strlist paths = { 0 };
    DIR *dir = opendir(path);
    struct dirent *entry;

    if (!dir)
        return error_set(err, errno, "cannot read %s: %m", path);
    for (errno = 0; (entry = readdir(dir)); errno = 0) {
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strlist_addf(&paths, "%s%s%s", path, ends_with(path, "/") ? "" : "/", entry->d_name);
    }

    int result = errno ? error_set(err, errno, "cannot read %s: %m", path) : 0;

    closedir(dir);
    for (size_t i = 0; result == 0 && i < paths.count; i++)
        result = read_entry(reader, paths.items[i], err);
    return result;
}

static struct inode *read_inode(struct reader *reader, const char *path, const struct stat *st,
                                struct error *err)
{
    const uint64_t key[] = { st->st_dev, st->st_ino };
    bool linked = st->st_nlink > 1 && !S_ISDIR(st->st_mode);
    struct inode *inode = linked ? map_get_bytes(&reader->links, key, sizeof(key)) : NULL;

    if (inode)
        return inode;

    struct archive_entry *entry = archive_entry_new();

    archive_entry_copy_pathname(entry, path);
    archive_entry_copy_stat(entry, st);
    /* It only warns when it cannot read an attribute, but a lost capability breaks a program. */
    if (archive_read_disk_entry_from_file(reader->disk, entry, -1, st) != ARCHIVE_OK) {
        error_record(err, archive_errno(reader->disk), "cannot read %s: %s", path,
                     strerror(archive_errno(reader->disk)));
    } else {
        inode = tree_new_inode(reader->tree, entry);
        inode->disk_path = xstrdup(path);
        if (linked)
            map_put_bytes(&reader->links, key, sizeof(key), inode);
    }
    archive_entry_free(entry);
    return inode;
}

static bool is_mount_point(const char *path)
{
    struct statx st;

    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &st) == 0 &&
           (st.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static int read_entry(struct reader *reader, const char *path, struct error *err)
{
    const char *inside = path + reader->root_length;
    struct stat st;

    if (lstat(path, &st) < 0)
        return error_set(err, errno, "cannot read %s: %m", path);
    if (S_ISSOCK(st.st_mode)) {
        tree_note_loss(reader->tree, LOSS_SOCKET, path);
        return 0;
    }

    struct inode *inode = read_inode(reader, path, &st, err);

    if (!inode || tree_put(reader->tree, inside, inode, err) < 0)
        return error_result(err);
    if (!S_ISDIR(st.st_mode))
        return 0;
    if (*inside && is_mount_point(path)) {
        tree_note_loss(reader->tree, LOSS_MOUNT, path);
        return 0;
    }
    return read_entries(reader, path, err);
}

int read_folder(struct tree *tree, const char *path, struct error *err)
{
    /* With the slash, a link to the folder is followed. */
    AUTO_FREE char *root = xasprintf("%s%s", path, ends_with(path, "/") ? "" : "/");
    struct reader reader = { tree, archive_read_disk_new(), strlen(root), { 0 } };

    archive_read_disk_set_behavior(reader.disk,
                                   ARCHIVE_READDISK_NO_FFLAGS | ARCHIVE_READDISK_NO_SPARSE);

    int result = read_entry(&reader, root, err);

    archive_read_free(reader.disk);
    map_free(&reader.links, NULL);
    return result;
}
