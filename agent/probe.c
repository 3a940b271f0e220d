#include "agent/probe.h"

#include "agent/boot/hardware.h"
#include "base/error.h"
#include "base/fs.h"
#include "base/spawn.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "base/xalloc.h"
#include "gpu/describe.h"
#include "gpu/gpu.h"
#include "initramfs/layout.h"
#include "proto/wire.h"

#include <glob.h>

#define MAX_COLUMNS 6

struct column {
    const char *key;
    const char *files[2]; /* in the device's folder; the first that is there counts */
    enum { AS_TEXT, AS_NAME, AS_NUMBER, AS_SECTORS } form;
};

/* The other devices, as sysfs has them. */
static const struct listing {
    const char *key, *headings;
    const char *pattern; /* a file that only real devices have, in each one's folder */
    struct column columns[MAX_COLUMNS];
} listings[] = {
    { "interfaces",
      "INTERFACE\tADDRESS\tDRIVER\tLINK\tMBIT/S",
      "/sys/class/net/*/device",
      { { "name", { "." }, AS_NAME },
        { "address", { "address" }, AS_TEXT },
        { "driver", { "device/driver" }, AS_NAME },
        { "link", { "operstate" }, AS_TEXT },
        { "speed_mbps", { "speed" }, AS_NUMBER } } },
    { "rdma_ports",
      "RDMA DEVICE\tPORT\tKIND\tSTATE\tRATE\tGID",
      "/sys/class/infiniband/*/ports/*/state",
      { { "device", { "../.." }, AS_NAME },
        { "port", { "." }, AS_NAME },
        { "link_layer", { "link_layer" }, AS_TEXT },
        { "state", { "state" }, AS_TEXT },
        { "rate", { "rate" }, AS_TEXT },
        { "gid", { "gids/0" }, AS_TEXT } } },
    { "disks",
      "DISK\tSIZE\tMODEL\tSERIAL",
      "/sys/block/*/device",
      { { "name", { "." }, AS_NAME },
        { "size_bytes", { "size" }, AS_SECTORS },
        { "model", { "device/model" }, AS_TEXT },
        { "serial", { "device/serial", "serial" }, AS_TEXT } } },
};

static json_t *read_cell(const char *dir, const struct column *column, const char *file)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir, file);
    AUTO_FREE char *text = column->form == AS_NAME ? realpath(path, NULL) : fs_read_line(path);
    long long number = text ? strtoll(text, NULL, 10) : -1;

    if (!text)
        return json_null();
    if (column->form == AS_NAME || column->form == AS_TEXT)
        return json_text_or_null(column->form == AS_NAME ? basename(text) : text_trim(text));
    return number < 0 ? json_null() : json_integer(number * (column->form == AS_SECTORS ? 512 : 1));
}

static json_t *list_devices(const struct listing *listing)
{
    AUTO(globfree) glob_t found = { 0 };
    json_t *devices = json_array();

    glob(listing->pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        AUTO_FREE char *dir = xstrndup(path, strrchr(path, '/') - path);
        json_t *device = json_object();

        for (size_t j = 0; j < MAX_COLUMNS && listing->columns[j].key; j++) {
            const struct column *column = &listing->columns[j];
            json_t *cell = read_cell(dir, column, column->files[0]);

            if (json_is_null(cell) && column->files[1])
                cell = read_cell(dir, column, column->files[1]);
            json_object_set_new(device, column->key, cell);
        }
        json_array_append_new(devices, device);
    }
    return devices;
}

static void print_devices(const struct listing *listing)
{
    AUTO_TABLE struct table table = table_new(listing->headings);
    json_t *devices = list_devices(listing);

    for (size_t i = 0; i < json_array_size(devices); i++) {
        for (size_t j = 0; j < table.columns; j++) {
            const struct column *column = &listing->columns[j];
            const json_t *cell = json_object_get(json_array_get(devices, i), column->key);

            if (!json_is_integer(cell))
                table_add(&table, "%s", json_is_string(cell) ? json_string_value(cell) : "");
            else if (column->form == AS_SECTORS)
                table_add(&table, "%s", units_size(json_integer_value(cell)).text);
            else
                table_add(&table, "%jd", (intmax_t)json_integer_value(cell));
        }
    }
    if (json_array_size(devices)) {
        putchar('\n');
        table_print(&table);
    }
    json_decref(devices);
}

static void print_text(const Pb__Hardware *hardware)
{
    printf("Kernel    %s\n", hardware->kernel);
    printf("Processor %s\n", *hardware->cpu_model ? hardware->cpu_model : "unknown");
    printf("Cores     %u of %u thread%s, in %u socket%s and %u NUMA node%s\n", hardware->cores,
           hardware->threads_per_core, plural(hardware->threads_per_core), hardware->sockets,
           plural(hardware->sockets), hardware->numa_nodes, plural(hardware->numa_nodes));
    printf("Memory    %s\n", units_size(hardware->memory_mib * MIB).text);
    printf("GPUs      %u\n", hardware->gpus);
    gpu_inventory_print(hardware->gpu_inventory);
    for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
        print_devices(&listings[i]);
}

static void print_json(const Pb__Hardware *hardware)
{
    json_t *object = json_pack(
        "{s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:I}", "kernel", json_text(hardware->kernel),
        "cpu_model", json_text_or_null(hardware->cpu_model), "cores", (json_int_t)hardware->cores,
        "threads_per_core", (json_int_t)hardware->threads_per_core, "sockets",
        (json_int_t)hardware->sockets, "numa_nodes", (json_int_t)hardware->numa_nodes, "memory_mib",
        (json_int_t)hardware->memory_mib, "gpus", (json_int_t)hardware->gpus);

    gpu_inventory_json(hardware->gpu_inventory, object);
    for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
        json_object_set_new(object, listings[i].key, list_devices(&listings[i]));
    json_print(object);
}

static int probe(const struct invocation *call, struct error *err)
{
    AUTO_FREE char *program = spawn_sibling("drover-nvml");
    AUTO_MESSAGE Pb__Hardware *hardware = NULL;
    const struct gpu_host host = { .system_root = "",
                                   .image_root = fs_exists(NODE_ROOT) ? NODE_ROOT : "/",
                                   .nvml_program = program };

    if (hardware_survey("/", 0, &hardware, err) < 0)
        return error_result(err);
    hardware->gpu_inventory = gpu_survey(&host);
    hardware->gpus = hardware->gpu_inventory->n_gpus;
    (command_flag(call, "json") ? print_json : print_text)(hardware);
    return 0;
}

const struct command probe_command = {
    .name = "probe",
    .summary = "Print this machine's cores, memory, GPUs, cards and disks, and change nothing",
    .example = "drover-agent probe --json",
    .options = COMMAND_OPTIONS(COMMAND_OPTION_JSON),
    .run = probe,
};
