#include "images/node/mount.h"

#include "base/address.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fs.h"
#include "base/xalloc.h"
#include "images/loop.h"
#include "images/node/cache.h"
#include "images/node/download.h"
#include "images/node/notes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#define MOUNTS_DIR SITE_AGENT_DIR "/images"
#define DEVICE_PATIENCE_MS 60000
#define DEVICE_POLL_MS 5

static bool is_mounted(const char *path)
{
    struct statfs fs;

    return statfs(path, &fs) == 0 && fs.f_type == SQUASHFS_MAGIC;
}

static int await_device(const struct hash *digest, char **device, struct error *err)
{
    for (int64_t end_ms = clock_steady_ms() + DEVICE_PATIENCE_MS; clock_steady_ms() < end_ms;) {
        AUTO_FREE char *number = note_read(NODE_NOTES_DIR, digest, NOTE_DEVICE);

        if (number) {
            *device = xasprintf("/dev/nbd%s", number);
            return 0;
        }
        poll(NULL, 0, DEVICE_POLL_MS);
    }

    AUTO_FREE char *problem = note_read(NODE_NOTES_DIR, digest, NOTE_PROBLEM);

    return error_set(err, ETIMEDOUT, "%s", problem ? problem : "drover-blockd does not answer");
}

static int mount_on_demand(uint32_t head, const struct hash *digest, const char *path,
                           struct error *err)
{
    const struct fetcher_setup setup = { head, SITE_PORT_CHUNK, NODE_CACHE_DIR };
    AUTO_MANIFEST struct manifest manifest = { 0 };
    AUTO_FREE char *device = NULL;

    if (fs_make_dirs(NODE_CACHE_DIR, 0700, err) < 0 ||
        download_image(&setup, NODE_NOTES_DIR, digest, false, &manifest, err) < 0 ||
        note_write(NODE_NOTES_DIR, digest, NOTE_WANTED, ipv4_text(head).text, err) < 0 ||
        await_device(digest, &device, err) < 0)
        return error_result(err);
    /* A killed agent's thread may have finished this mount meanwhile. */
    if (mount(device, path, "squashfs", MS_RDONLY, NULL) < 0 && !is_mounted(path))
        return error_set(err, errno, "cannot mount %s as a squashfs with zstd: %m", device);
    return 0;
}

static int mount_whole(uint32_t head, const struct hash *digest, const char *path,
                       struct error *err)
{
    AUTO_FREE char *cache_dir = xasprintf("%s.chunks", path);
    const struct fetcher_setup setup = { head, SITE_PORT_CHUNK, cache_dir };
    AUTO_MANIFEST struct manifest manifest = { 0 };
    AUTO_CLOSE int fd = open(MOUNTS_DIR, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_set(err, errno, "cannot make a file in " MOUNTS_DIR ": %m");
    if (fs_make_dirs(cache_dir, 0700, err) < 0 ||
        download_image(&setup, NODE_NOTES_DIR, digest, true, &manifest, err) < 0)
        return error_result(err);

    int result = cache_send(cache_dir, &manifest, 0, manifest.size, fd);

    if (result < 0)
        return error_set(err, -result, "cannot put the image together in " MOUNTS_DIR ": %s",
                         strerror(-result));
    if (fs_remove_tree(cache_dir, err) < 0 ||
        note_write(NODE_NOTES_DIR, digest, NOTE_COMPLETE, "", err) < 0)
        return error_result(err);
    return loop_mount_squashfs(fd, path, err);
}

int image_mount(const char *head_address, const char *digest, bool on_demand, char **path,
                struct error *err)
{
    struct hash hash;
    uint32_t head = 0;

    if (hash_parse(digest, &hash, err) < 0 || ipv4_parse(head_address, &head, err) < 0)
        return error_result(err);

    AUTO_FREE char *target = xasprintf(MOUNTS_DIR "/%s", digest);
    bool by_nbd = on_demand && fs_exists("/sys/module/nbd");

    if (!is_mounted(target) &&
        (fs_make_dirs(SITE_AGENT_DIR, 0700, err) < 0 || fs_make_dirs(target, 0755, err) < 0 ||
         fs_make_dirs(NODE_NOTES_DIR, 0700, err) < 0 ||
         (by_nbd ? mount_on_demand : mount_whole)(head, &hash, target, err) < 0))
        return error_result(err);
    *path = take_ptr(&target);
    return 0;
}

int image_start_filling(const char *digest, struct error *err)
{
    struct hash hash;

    if (hash_parse(digest, &hash, err) < 0)
        return error_result(err);
    return note_write(NODE_NOTES_DIR, &hash, NOTE_FILL, "", err);
}

bool image_is_complete(const char *digest)
{
    struct error err;
    struct hash hash;

    return hash_parse(digest, &hash, &err) == 0 &&
           note_exists(NODE_NOTES_DIR, &hash, NOTE_COMPLETE);
}

char *image_problem(const char *digest)
{
    struct error err;
    struct hash hash;

    if (hash_parse(digest, &hash, &err) < 0)
        return NULL;
    return note_read(NODE_NOTES_DIR, &hash, NOTE_PROBLEM);
}
