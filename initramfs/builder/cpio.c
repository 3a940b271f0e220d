#include "initramfs/builder/cpio.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/xalloc.h"

#include <sys/stat.h>
#include <zstd.h>

#define ALIGNMENT 4
#define MAGIC_SIZE 6
#define FIELD_SIZE ((size_t)8)
/* Higher levels save a tenth of the size, and keep the first node waiting for seconds. */
#define COMPRESSION_LEVEL 5

static const char padding[ALIGNMENT];

static size_t padding_after(size_t size)
{
    return -size % ALIGNMENT;
}

static void add_entry(struct cpio *cpio, const char *name, mode_t mode, const void *content,
                      size_t size)
{
    /* Inode, mode, owner, group, links, time, size, four device numbers, name size, checksum. */
    const size_t fields[] = { map_count(&cpio->paths), mode, 0, 0, 1, 0, size, 0, 0, 0, 0,
                              strlen(name) + 1,        0 };

    strbuf_puts(&cpio->bytes, "070701");
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        strbuf_printf(&cpio->bytes, "%08zX", fields[i]);
    strbuf_add(&cpio->bytes, name, strlen(name) + 1);
    strbuf_add(&cpio->bytes, padding, padding_after(cpio->bytes.length));
    strbuf_add(&cpio->bytes, content, size);
    strbuf_add(&cpio->bytes, padding, padding_after(size));
}

static void add_path(struct cpio *cpio, const char *path, mode_t mode, const void *content,
                     size_t size)
{
    if (!*path || cpio_has(cpio, path))
        return;

    AUTO_FREE char *parent = xstrndup(path, strrchr(path, '/') - path);

    add_path(cpio, parent, S_IFDIR | 0755, "", 0);
    map_put(&cpio->paths, path, cpio);
    add_entry(cpio, path + 1, mode, content, size);
}

void cpio_add_file(struct cpio *cpio, const char *path, mode_t mode, const struct strbuf *content)
{
    add_path(cpio, path, S_IFREG | mode, strbuf_text(content), content->length);
}

void cpio_add_link(struct cpio *cpio, const char *path, const char *target)
{
    add_path(cpio, path, S_IFLNK | 0777, target, strlen(target));
}

bool cpio_has(const struct cpio *cpio, const char *path)
{
    return map_get(&cpio->paths, path);
}

static size_t read_field(const char *header, size_t index)
{
    char digits[FIELD_SIZE + 1] = "";

    memcpy(digits, header + MAGIC_SIZE + index * FIELD_SIZE, FIELD_SIZE);
    return strtoul(digits, NULL, 16);
}

void cpio_each_file(const struct cpio *cpio,
                    void (*visit)(const char *path, const char *content, size_t size, void *arg),
                    void *arg)
{
    enum { MODE = 1, SIZE = 6, NAME_SIZE = 11, FIELDS = 13 };

    for (size_t at = 0; at < cpio->bytes.length;) {
        const char *header = cpio->bytes.data + at;
        const size_t name_at = at + MAGIC_SIZE + FIELDS * FIELD_SIZE,
                     size = read_field(header, SIZE);
        AUTO_FREE char *path = xasprintf("/%s", cpio->bytes.data + name_at);

        at = name_at + read_field(header, NAME_SIZE);
        at += padding_after(at);
        if (S_ISREG(read_field(header, MODE)))
            visit(path, cpio->bytes.data + at, size, arg);
        at += size + padding_after(size);
    }
}

int cpio_write(struct cpio *cpio, bool compress, int fd, struct error *err)
{
    add_entry(cpio, "TRAILER!!!", 0, "", 0);

    size_t size = cpio->bytes.length, room = ZSTD_compressBound(size);
    AUTO_FREE char *packed = compress ? xmalloc(room) : NULL;

    if (compress) {
        size = ZSTD_compress(packed, room, cpio->bytes.data, size, COMPRESSION_LEVEL);
        if (ZSTD_isError(size))
            return error_set(err, EIO, "cannot compress a boot archive: %s",
                             ZSTD_getErrorName(size));
    }

    int result = fs_write_all(fd, compress ? packed : cpio->bytes.data, size);

    if (result == 0)
        result = fs_write_all(fd, padding, padding_after(size));
    if (result < 0)
        return error_set(err, -result, "cannot write a boot archive: %s", strerror(-result));
    return 0;
}

void cpio_free(struct cpio *cpio)
{
    strbuf_free(&cpio->bytes);
    map_free(&cpio->paths, NULL);
}
