#include "initramfs/builder/card.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/strbuf.h"
#include "base/strlist.h"
#include "base/units.h"
#include "base/xalloc.h"

#define MAX_INDEX_SIZE (64 * MIB)
#define VIRTIO_VENDOR 0x1af4

static void read_index(const struct kernel_files *kernel, const char *name, struct strlist *lines)
{
    AUTO_FREE char *path = xasprintf("%s/lib/modules/%s/%s", kernel->dir, kernel->release, name);
    AUTO_STRBUF struct strbuf text = { 0 };
    struct error ignored; /* an index that is missing lists nothing */

    fs_read(path, MAX_INDEX_SIZE, &text, &ignored);
    strlist_split(lines, strbuf_text(&text), "\n");
}

/* The path of that module in an index, or NULL. Cuts each line at its colon. */
static const char *find_module(const struct strlist *lines, const char *name)
{
    for (size_t i = 0; i < lines->count; i++) {
        char *path = lines->items[i];

        *strchrnul(path, ':') = '\0';

        const char *file = basename(path), *wanted = name;

        for (; *wanted && (*file == *wanted || (*file == '-' && *wanted == '_')); wanted++)
            file++;
        if (!*wanted && *file == '.')
            return path;
    }
    return NULL;
}

static bool has_module(const struct kernel_files *kernel, const char *name)
{
    AUTO_STRLIST struct strlist loadable = { 0 }, built_in = { 0 };

    read_index(kernel, "modules.dep", &loadable);
    read_index(kernel, "modules.builtin", &built_in);

    const char *path = find_module(&loadable, name);
    AUTO_FREE char *copy =
        xasprintf("%s/lib/modules/%s/%s", kernel->dir, kernel->release, path ?: "");

    return path ? fs_exists(copy) : find_module(&built_in, name) != NULL;
}

bool card_lacks_driver(const struct kernel_files *kernel, uint32_t card)
{
    AUTO_FREE char *prefix = xasprintf("alias pci:v%08Xd%08X", card >> 16, card & 0xffff);
    AUTO_STRLIST struct strlist aliases = { 0 };

    if (card == DRIVERS_ANY_CARD)
        return false;
    if (card >> 16 == VIRTIO_VENDOR)
        return !has_module(kernel, "virtio_net");
    read_index(kernel, "modules.alias", &aliases);
    for (size_t i = 0; i < aliases.count; i++) {
        if (starts_with(aliases.items[i], prefix) &&
            has_module(kernel, strrchr(aliases.items[i], ' ') + 1))
            return false;
    }
    return true;
}
