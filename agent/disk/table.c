#include "agent/disk/table.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/xalloc.h"

#include <ctype.h>
#include <inttypes.h>
#include <libfdisk/libfdisk.h>
#include <sys/stat.h>

#define LABEL_PREFIX "drover:"
#define LINUX_DATA "0FC63DAF-8483-4772-8E79-3D69D8477DE4"
#define LINUX_SWAP "0657FD6D-A4AB-43C4-84E5-0933C84B4F4F"
#define TABLE_MIB 2 /* at both ends together, with alignment */
#define LEAST_REST_MIB 8

static void free_context(struct fdisk_context **context)
{
    fdisk_unref_context(*context);
}

static int open_disk(const char *device, bool read_only, struct fdisk_context **out,
                     struct error *err)
{
    *out = fdisk_new_context();

    int result = *out ? fdisk_assign_device(*out, device, read_only) : -ENOMEM;

    if (result < 0)
        return error_set(err, -result, "cannot open it: %s", strerror(-result));
    fdisk_disable_dialogs(*out, true);
    return 0;
}

int partitions_read(const char *device, struct partitions *out, struct error *err)
{
    AUTO(free_context) struct fdisk_context *context = NULL;
    struct fdisk_table *table = NULL;

    if (open_disk(device, true, &context, err) < 0)
        return error_result(err);
    if (!fdisk_has_label(context))
        return 0;
    if (fdisk_get_partitions(context, &table) != 0)
        return error_set(err, EIO, "cannot read its partition table");
    for (size_t i = 0; i < fdisk_table_get_nents(table); i++) {
        struct fdisk_partition *found = fdisk_table_get_partition(table, i);

        if (fdisk_partition_is_container(found) || !fdisk_partition_get_size(found))
            continue;

        struct partition *partition = ARRAY_PUSH(out->items, out->count);

        /* The kernel's rule: vda1, but nvme0n1p1. */
        partition->device =
            xasprintf("%s%s%zu", device, isdigit(device[strlen(device) - 1]) ? "p" : "",
                      fdisk_partition_get_partno(found) + 1);
        partition->offset = fdisk_partition_get_start(found) * fdisk_get_sector_size(context);
        partition->size = fdisk_partition_get_size(found) * fdisk_get_sector_size(context);
        text_copy(partition->label, sizeof(partition->label),
                  fdisk_partition_get_name(found) ?: "");
    }
    fdisk_unref_table(table);
    return 0;
}

void partitions_free(struct partitions *partitions)
{
    for (size_t i = 0; i < partitions->count; i++)
        free(partitions->items[i].device);
    free(partitions->items);
    *partitions = (struct partitions){ 0 };
}

void partition_label(const Pb__DiskSetup *setup, char label[PARTITION_LABEL_SIZE])
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a, for a name that does not fit */
    bool plain = strlen(LABEL_PREFIX) + strlen(setup->name) < PARTITION_LABEL_SIZE;

    for (const char *c = setup->name; *c; c++) {
        hash = (hash ^ (uint8_t)*c) * UINT64_C(0x100000001b3);
        plain = plain && isgraph((uint8_t)*c) && *c != '\\';
    }

    AUTO_FREE char *text = plain ? xasprintf(LABEL_PREFIX "%s", setup->name)
                                 : xasprintf(LABEL_PREFIX "%016" PRIx64, hash);

    text_copy(label, PARTITION_LABEL_SIZE, text);
}

static int add_partition(struct fdisk_context *context, const Pb__DiskSetup *setup,
                         struct error *err)
{
    struct fdisk_partition *partition = fdisk_new_partition();
    struct fdisk_parttype *type = fdisk_label_get_parttype_from_string(
        fdisk_get_label(context, NULL), streq(setup->filesystem, "swap") ? LINUX_SWAP : LINUX_DATA);
    char label[PARTITION_LABEL_SIZE];

    partition_label(setup, label);
    fdisk_partition_set_name(partition, label);
    fdisk_partition_set_type(partition, type);
    fdisk_partition_partno_follow_default(partition, true);
    fdisk_partition_start_follow_default(partition, true);
    if (setup->size_mib)
        fdisk_partition_set_size(partition, setup->size_mib * MIB / fdisk_get_sector_size(context));
    else
        fdisk_partition_end_follow_default(partition, true);

    int result = fdisk_add_partition(context, partition, NULL);

    fdisk_unref_parttype(type);
    fdisk_unref_partition(partition);
    return result ? error_set(err, ENOSPC, "it has no room for %s", setup->name) : 0;
}

static int check_room(struct fdisk_context *context, const Pb__DiskSetup *const *setups,
                      size_t count, struct error *err)
{
    uint64_t size = fdisk_get_nsectors(context) * fdisk_get_sector_size(context);
    uint64_t needed_mib = TABLE_MIB;

    for (size_t i = 0; i < count; i++)
        needed_mib += setups[i]->size_mib ?: LEAST_REST_MIB;
    if (needed_mib > size / MIB)
        return error_set(err, ENOSPC, "it has %s, but its partitions need %" PRIu64 " MiB",
                         units_size(size).text, needed_mib);
    return 0;
}

int partitions_write(const char *device, const Pb__DiskSetup *const *setups, size_t count,
                     bool dry_run, struct error *err)
{
    AUTO(free_context) struct fdisk_context *context = NULL;
    struct stat st;

    if (open_disk(device, dry_run, &context, err) < 0 ||
        check_room(context, setups, count, err) < 0)
        return error_result(err);
    if (dry_run)
        return 0;
    if (fdisk_create_disklabel(context, "gpt") != 0)
        return error_set(err, EIO, "cannot make a partition table");
    /* The one that takes the rest goes last. */
    for (int rest = 0; rest <= 1; rest++) {
        for (size_t i = 0; i < count; i++) {
            if ((setups[i]->size_mib == 0) == rest && add_partition(context, setups[i], err) < 0)
                return error_result(err);
        }
    }
    if (fdisk_write_disklabel(context) != 0 || fsync(fdisk_get_devfd(context)) < 0)
        return error_set(err, EIO, "cannot write its partition table");
    if (stat(device, &st) == 0 && S_ISBLK(st.st_mode) && fdisk_reread_partition_table(context) != 0)
        return error_set(err, EBUSY, "the kernel does not take its new partition table");
    return 0;
}
