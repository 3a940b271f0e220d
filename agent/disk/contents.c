#include "agent/disk/contents.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/xalloc.h"

#include <blkid/blkid.h>

#define EDGE_SIZE MIB /* read at each end */
#define SAMPLES 256   /* between them */
#define SAMPLE_SIZE (16 * KIB)
#define AMBIVALENT (-2)

static void free_probe(blkid_probe *probe)
{
    blkid_free_probe(*probe);
}

static blkid_probe open_probe(int fd, uint64_t offset, uint64_t size, struct error *err)
{
    AUTO(free_probe) blkid_probe probe = blkid_new_probe();

    if (!probe || blkid_probe_set_device(probe, fd, (int64_t)offset, (int64_t)size) != 0) {
        error_record(err, EIO, "cannot examine it");
        return NULL;
    }
    /* A damaged signature still marks somebody's data. */
    blkid_probe_enable_superblocks(probe, true);
    blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_MAGIC |
                                                 BLKID_SUBLKS_BADCSUM);
    blkid_probe_enable_partitions(probe, true);
    blkid_probe_set_partitions_flags(probe, BLKID_PARTS_MAGIC | BLKID_PARTS_FORCE_GPT);
    return take_ptr(&probe);
}

/* 1 if it reads as a drive does that is new or erased: all zeros, or all ones. */
static int is_unwritten(int fd, uint64_t offset, size_t size, struct error *err)
{
    AUTO_FREE uint8_t *bytes = xmalloc(size);
    ssize_t got = pread(fd, bytes, size, (off_t)offset);

    if (got != (ssize_t)size)
        return error_set(err, got < 0 ? errno : EIO, "cannot read it at byte %ju",
                         (uintmax_t)offset);
    return (bytes[0] == 0 || bytes[0] == 0xff) && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Plain encryption, a database and a file system that libblkid does not know have no signature. */
static int looks_unwritten(int fd, uint64_t offset, uint64_t size, struct error *err)
{
    size_t edge = MIN(size, EDGE_SIZE), sample = MIN(size, SAMPLE_SIZE);
    int result = is_unwritten(fd, offset, edge, err);

    if (result == 1)
        result = is_unwritten(fd, offset + size - edge, edge, err);
    for (uint64_t i = 1; result == 1 && i < SAMPLES; i++)
        result = is_unwritten(fd, offset + (size - sample) / SAMPLES * i, sample, err);
    return result;
}

int contents_probe(int fd, uint64_t offset, uint64_t size, struct contents *out, struct error *err)
{
    AUTO(free_probe) blkid_probe probe = open_probe(fd, offset, size, err);
    const char *value = NULL;

    *out = (struct contents){ 0 };
    if (!probe)
        return error_result(err);

    int found = blkid_do_safeprobe(probe);

    if (found == AMBIVALENT) {
        text_copy(out->type, sizeof(out->type), "several signatures");
        return 0;
    }
    if (found < 0)
        return error_set(err, EIO, "cannot read it");
    if (blkid_probe_lookup_value(probe, "TYPE", &value, NULL) == 0)
        text_copy(out->type, sizeof(out->type), value);
    if (blkid_probe_lookup_value(probe, "PTTYPE", &value, NULL) == 0)
        text_copy(out->table, sizeof(out->table), value);

    int unwritten = *out->type || *out->table ? 0 : looks_unwritten(fd, offset, size, err);

    out->blank = unwritten == 1;
    return MIN(unwritten, 0);
}

char *contents_describe(const struct contents *contents)
{
    if (*contents->type)
        return xstrdup(contents->type);
    if (*contents->table)
        return xasprintf("a %s partition table", contents->table);
    return xstrdup(contents->blank ? "nothing" : "data of no known kind");
}

int contents_wipe(int fd, uint64_t offset, uint64_t size, struct error *err)
{
    AUTO(free_probe) blkid_probe probe = open_probe(fd, offset, size, err);

    if (!probe)
        return error_result(err);
    while (blkid_do_probe(probe) == 0) {
        if (blkid_do_wipe(probe, false) != 0)
            return error_set(err, errno, "cannot erase it: %m");
    }
    return 0;
}
