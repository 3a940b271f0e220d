#include "images/node/cache.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/strbuf.h"
#include "base/xalloc.h"

#include <fcntl.h>
#include <sys/sendfile.h>

static char *chunk_path(const char *dir, const struct hash *hash)
{
    return xasprintf("%s/%s", dir, hash_text(hash).text);
}

bool cache_has(const char *dir, const struct hash *hash)
{
    AUTO_FREE char *path = chunk_path(dir, hash);

    return fs_exists(path);
}

int cache_put(const char *dir, const struct hash *hash, const void *bytes, size_t size,
              struct error *err)
{
    AUTO_FREE char *path = chunk_path(dir, hash);
    struct hash actual = hash_of(bytes, size);

    if (!hash_equal(hash, &actual))
        return error_set(err, EBADMSG, "chunk %s arrived damaged", hash_text(hash).text);
    return fs_replace(path, bytes, size, 0400, false, err);
}

int cache_load_manifest(const char *dir, const struct hash *digest, struct manifest *out,
                        struct error *err)
{
    AUTO_FREE char *path = chunk_path(dir, digest);
    AUTO_STRBUF struct strbuf bytes = { 0 };

    if (fs_read(path, MANIFEST_MAX_SIZE, &bytes, err) < 0)
        return error_result(err);
    return manifest_decode(bytes.data, bytes.length, out, err);
}

int cache_send(const char *dir, const struct manifest *manifest, uint64_t offset, uint64_t size,
               int fd)
{
    while (size) {
        const struct chunk *chunk = manifest_find(manifest, offset);
        AUTO_FREE char *path = chunk_path(dir, &chunk->hash);
        AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
        off_t skip = offset - chunk->offset;

        if (from < 0)
            return -errno;

        ssize_t sent = TEMP_FAILURE_RETRY(sendfile(fd, from, &skip, MIN(size, chunk->size)));

        if (sent <= 0)
            return sent < 0 ? -errno : -EIO;
        offset += sent;
        size -= sent;
    }
    return 0;
}
