#include "agent/disk/prepare.h"

#include "agent/disk/contents.h"
#include "agent/disk/survey.h"
#include "agent/disk/table.h"
#include "base/error.h"
#include "base/xalloc.h"

#include <fcntl.h>

#define FORMAT(name) PB__DISK_SETUP__FORMAT__##name

/* One disk, and the entries that are on it. */
struct group {
    const struct disk *disk;
    const Pb__DiskSetup **setups;
    size_t count;
    char **lines; /* one for each entry, once it is placed */
    bool is_made_anew;
};

struct groups {
    struct group *items;
    size_t count;
};

struct opened {
    int fd;
    uint64_t size;
};

static void free_groups(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        for (size_t j = 0; j < groups->items[i].count; j++)
            free(groups->items[i].lines[j]);
        free(groups->items[i].lines);
        free(groups->items[i].setups);
    }
    free(groups->items);
}

static void close_disk(struct opened *disk)
{
    close_fd(&disk->fd);
}

static int open_disk(const struct group *group, int flags, struct opened *out, struct error *err)
{
    out->fd = open(group->disk->device, flags | O_CLOEXEC);

    off_t size = out->fd < 0 ? -1 : lseek(out->fd, 0, SEEK_END);

    if (size < 0 && errno == EBUSY)
        return error_set(err, EBUSY, "it is in use");
    if (size <= 0)
        return error_set(err, size ? errno : ENOMEDIUM, "cannot open it: %m");
    out->size = size;
    return 0;
}

static int join_group(struct groups *groups, const struct disk *disk, const Pb__DiskSetup *setup,
                      size_t room, struct error *err)
{
    struct group *group = groups->items;

    while (group < groups->items + groups->count && group->disk != disk)
        group++;
    if (group == groups->items + groups->count) {
        groups->count++;
        *group = (struct group){ disk, xcalloc(room, sizeof(void *)),
                                 .lines = xcalloc(room, sizeof(char *)) };
    }
    for (size_t i = 0; i < group->count; i++) {
        const Pb__DiskSetup *other = group->setups[i];

        if (other->format != setup->format || (!other->size_mib && !setup->size_mib))
            return error_set(err, EINVAL, "it is on %s like %s, but %s", disk->device, other->name,
                             other->format != setup->format ? "differs from that in 'format'"
                                                            : "neither has a 'size'");
    }
    group->setups[group->count++] = setup;
    return 0;
}

static int refuse(const Pb__DiskSetup *setup, const char *what, const struct contents *contents,
                  struct error *err)
{
    AUTO_FREE char *held = contents_describe(contents);

    return error_set(err, EEXIST, "%s holds %s, not the %s for %s, and is left as it is; %s", what,
                     held, setup->filesystem, setup->name,
                     contents->blank ? "'format: if-blank' would format it"
                                     : "only 'format: always' erases data");
}

static char *place_labelled(const struct opened *disk, const struct partition *partition,
                            const Pb__DiskSetup *setup, struct error *err)
{
    struct contents contents;

    if (contents_probe(disk->fd, partition->offset, partition->size, &contents, err) < 0)
        return NULL;
    if (streq(contents.type, setup->filesystem))
        return xasprintf("keep %s", partition->device);
    /* An earlier try got no further than the table. */
    if (setup->format == FORMAT(ALWAYS) ? !*contents.type
                                        : contents.blank && setup->format != FORMAT(NEVER))
        return xasprintf("format %s", partition->device);
    refuse(setup, partition->device, &contents, err);
    return NULL;
}

/* A partition that somebody else made will do, if no other could be meant. */
static char *place_foreign(const struct opened *disk, const struct partitions *partitions,
                           const struct contents *whole, const Pb__DiskSetup *setup,
                           struct error *err)
{
    const struct partition *found = NULL;

    for (size_t i = 0; i < partitions->count; i++) {
        const struct partition *partition = &partitions->items[i];
        struct contents contents;

        if (contents_probe(disk->fd, partition->offset, partition->size, &contents, err) < 0)
            return NULL;
        if (!streq(contents.type, setup->filesystem) || starts_with(partition->label, "drover:"))
            continue;
        if (found) {
            error_record(err, ENOTUNIQ, "%s is ambiguous: both %s and %s hold %s", setup->name,
                         found->device, partition->device, setup->filesystem);
            return NULL;
        }
        found = partition;
    }
    if (!found)
        refuse(setup, "it", whole, err);
    return found ? xasprintf("keep %s", found->device) : NULL;
}

static const struct partition *find_labelled(const struct partitions *partitions,
                                             const Pb__DiskSetup *setup)
{
    char label[PARTITION_LABEL_SIZE];

    partition_label(setup, label);
    for (size_t i = 0; i < partitions->count; i++) {
        if (streq(partitions->items[i].label, label))
            return &partitions->items[i];
    }
    return NULL;
}

static int place_existing(struct group *group, const struct opened *disk,
                          const struct contents *whole, struct error *err)
{
    AUTO_PARTITIONS struct partitions partitions = { 0 };
    AUTO_STRLIST struct strlist taken = { 0 };

    /* A table on a RAID member is that of the array. */
    if (!*whole->type && *whole->table &&
        partitions_read(group->disk->device, &partitions, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < group->count; i++) {
        const Pb__DiskSetup *setup = group->setups[i];
        const struct partition *own = find_labelled(&partitions, setup);

        if (streq(whole->type, setup->filesystem))
            group->lines[i] = xasprintf("keep %s", group->disk->device);
        else
            group->lines[i] = own ? place_labelled(disk, own, setup, err)
                                  : place_foreign(disk, &partitions, whole, setup, err);
        if (!group->lines[i])
            return error_result(err);
        if (strlist_contains(&taken, group->lines[i]))
            return error_set(err, ENOTUNIQ, "%s is ambiguous: another entry has its partition",
                             setup->name);
        strlist_add(&taken, group->lines[i]);
    }
    return 0;
}

/* Reads only. */
static int decide(struct group *group, struct error *err)
{
    Pb__DiskSetup__Format format = group->setups[0]->format;
    AUTO(close_disk) struct opened disk = { .fd = -1 };
    struct contents whole;

    /* A disk that is mounted was made anew earlier in this boot. */
    group->is_made_anew =
        format == FORMAT(ALWAYS) && open_disk(group, O_RDONLY | O_EXCL, &disk, err) == 0;
    if (!group->is_made_anew) {
        close_disk(&disk);
        if (open_disk(group, O_RDONLY, &disk, err) < 0 ||
            contents_probe(disk.fd, 0, disk.size, &whole, err) < 0)
            return error_result(err);
        if (!whole.blank || format == FORMAT(NEVER))
            return place_existing(group, &disk, &whole, err);
        group->is_made_anew = true;
    }
    return partitions_write(group->disk->device, group->setups, group->count, true, err);
}

static int wipe(const struct group *group, const struct partition *partition, struct error *err)
{
    AUTO(close_disk) struct opened disk = { .fd = -1 };

    if (open_disk(group, O_RDWR | O_EXCL, &disk, err) < 0)
        return error_result(err);
    return contents_wipe(disk.fd, partition ? partition->offset : 0,
                         partition ? partition->size : disk.size, err);
}

static int make_anew(struct group *group, struct error *err)
{
    AUTO_PARTITIONS struct partitions partitions = { 0 };

    if (wipe(group, NULL, err) < 0 ||
        partitions_write(group->disk->device, group->setups, group->count, false, err) < 0 ||
        partitions_read(group->disk->device, &partitions, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < group->count; i++) {
        const struct partition *own = find_labelled(&partitions, group->setups[i]);

        if (!own)
            return error_set(err, EIO, "it does not keep what is written to it");
        if (wipe(group, own, err) < 0)
            return error_result(err);
        group->lines[i] = xasprintf("format %s", own->device);
    }
    return 0;
}

static void add_line(const struct groups *groups, const Pb__DiskSetup *setup, struct strlist *lines)
{
    for (const struct group *group = groups->items; group < groups->items + groups->count;
         group++) {
        for (size_t i = 0; i < group->count; i++) {
            if (group->setups[i] == setup)
                strlist_add(lines, group->lines[i]);
        }
    }
}

int disks_prepare(const char *root, Pb__DiskSetup *const *setups, size_t count,
                  struct strlist *lines, struct error *err)
{
    AUTO(free_groups) struct groups groups = { xcalloc(count + 1, sizeof(struct group)), 0 };
    AUTO_DISKS struct disks disks = { 0 };

    disks_survey(root, &disks);
    for (size_t i = 0; i < count; i++) {
        const struct disk *disk = disks_match(&disks, setups[i], err);

        if (!disk || join_group(&groups, disk, setups[i], count, err) < 0)
            return error_prefix(err, "%s", setups[i]->name);
    }
    for (size_t i = 0; i < groups.count; i++) {
        if (decide(&groups.items[i], err) < 0)
            return error_prefix(err, "the disk %s", groups.items[i].disk->device);
    }
    for (size_t i = 0; i < groups.count; i++) {
        if (groups.items[i].is_made_anew && make_anew(&groups.items[i], err) < 0)
            return error_prefix(err, "the disk %s", groups.items[i].disk->device);
    }
    for (size_t i = 0; i < count; i++)
        add_line(&groups, setups[i], lines);
    return 0;
}
