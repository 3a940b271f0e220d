#include "images/blockd/spill.h"

#include "base/map.h"
#include "base/xalloc.h"
#include "images/node/cache.h"

#define PAGE_BYTES 4096

struct entry {
    struct hash hash;
    uint64_t bytes;
};

struct spill {
    const char *dir;
    uint64_t limit_bytes, used_bytes;
    struct map entries; /* by hash; the one that was read longest ago comes first */
};

static void trim(struct spill *spill)
{
    struct map_cursor at = map_start(&spill->entries);

    for (struct entry *entry; spill->used_bytes > spill->limit_bytes && (entry = map_next(&at));) {
        cache_remove(spill->dir, &entry->hash);
        spill->used_bytes -= entry->bytes;
        free(map_remove_bytes(&spill->entries, &entry->hash, sizeof(entry->hash)));
    }
}

void spill_touch(struct spill *spill, const struct hash *hash, uint64_t size)
{
    struct entry *entry = map_remove_bytes(&spill->entries, hash, sizeof(*hash));

    if (!entry) {
        entry = xmalloc(sizeof(*entry));
        *entry = (struct entry){ *hash, roundup(size, PAGE_BYTES) };
        spill->used_bytes += entry->bytes;
    }
    map_put_bytes(&spill->entries, hash, sizeof(*hash), entry);
    trim(spill);
}

void spill_set_limit(struct spill *spill, uint64_t bytes)
{
    spill->limit_bytes = bytes;
    trim(spill);
}

const char *spill_dir(const struct spill *spill)
{
    return spill->dir;
}

static void adopt(const struct hash *hash, void *arg)
{
    struct spill *spill = arg;
    struct cache_extent extent;
    AUTO_CLOSE int fd = cache_open(spill->dir, hash, &extent);

    if (fd >= 0)
        spill_touch(spill, hash, extent.size);
}

struct spill *spill_open(const char *dir)
{
    struct spill *spill = xmalloc(sizeof(*spill));

    *spill = (struct spill){ .dir = dir, .limit_bytes = UINT64_MAX };
    cache_visit(dir, adopt, spill);
    return spill;
}

void spill_free(struct spill *spill)
{
    if (spill)
        map_free(&spill->entries, free);
    free(spill);
}
