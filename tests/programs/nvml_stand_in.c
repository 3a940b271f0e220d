/*
 * Stands in for libnvidia-ml.so.1, with the calls and codes that NVML documents. A GPU is a folder
 * /nvml/BUS_ID, in which each file holds an answer. A question without one is not supported.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    GPU_IS_LOST = 15,
    VERSION_MISMATCH = 18,
};

struct memory {
    unsigned long long total, free, used;
};

int nvmlInit_v2(void);
int nvmlShutdown(void);
const char *nvmlErrorString(int code);
int nvmlSystemGetDriverVersion(char *text, unsigned size);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, char **device);
int nvmlDeviceGetName(const char *device, char *text, unsigned size);
int nvmlDeviceGetUUID(const char *device, char *text, unsigned size);
int nvmlDeviceGetMemoryInfo(const char *device, struct memory *memory);
int nvmlDeviceGetCudaComputeCapability(const char *device, int *major, int *minor);
int nvmlDeviceSetPersistenceMode(const char *device, int mode);
int nvmlDeviceGetTotalEccErrors(const char *device, int kind, int counter,
                                unsigned long long *count);
int nvmlDeviceGetRetiredPagesPendingStatus(const char *device, int *pending);
int nvmlDeviceGetRemappedRows(const char *device, unsigned *corrected, unsigned *uncorrected,
                              unsigned *pending, unsigned *failed);

static int started;

static FILE *open_answer(const char *device, const char *name, const char *mode)
{
    char path[256];

    snprintf(path, sizeof(path), "/nvml/%s/%s", device, name);
    return fopen(path, mode);
}

static int read_text(const char *device, const char *name, char *text, unsigned size)
{
    FILE *file = open_answer(device, name, "re");

    if (!file)
        return NOT_SUPPORTED;
    if (!fgets(text, (int)size, file))
        *text = '\0';
    text[strcspn(text, "\n")] = '\0';
    fclose(file);
    return SUCCESS;
}

static int read_number(const char *device, const char *name, unsigned long long *number)
{
    char text[32] = "";
    int code = read_text(device, name, text, sizeof(text));

    *number = strtoull(text, NULL, 10);
    return code;
}

int nvmlInit_v2(void)
{
    puts("a library may print what it likes");
    fflush(stdout);
    if (access("/nvml/crash", F_OK) == 0)
        abort();
    started = access("/nvml/mismatch", F_OK) != 0;
    return started ? SUCCESS : VERSION_MISMATCH;
}

int nvmlShutdown(void)
{
    return SUCCESS;
}

const char *nvmlErrorString(int code)
{
    if (code == VERSION_MISMATCH)
        return "Driver/library version mismatch";
    return code == GPU_IS_LOST ? "GPU is lost" : "Unknown Error";
}

int nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    return read_text(".", "version", text, size);
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, char **device)
{
    char text[96];

    if (!started)
        return UNINITIALIZED;
    if (read_text(bus_id, "name", text, sizeof(text)) != SUCCESS)
        return NOT_FOUND;
    *device = (char *)bus_id;
    return read_text(bus_id, "lost", text, sizeof(text)) == SUCCESS ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetName(const char *device, char *text, unsigned size)
{
    return read_text(device, "name", text, size);
}

int nvmlDeviceGetUUID(const char *device, char *text, unsigned size)
{
    return read_text(device, "uuid", text, size);
}

int nvmlDeviceGetMemoryInfo(const char *device, struct memory *memory)
{
    *memory = (struct memory){ 0 };
    return read_number(device, "memory", &memory->total);
}

int nvmlDeviceGetCudaComputeCapability(const char *device, int *major, int *minor)
{
    unsigned long long both;
    int code = read_number(device, "capability", &both);

    *major = (int)(both / 10);
    *minor = (int)(both % 10);
    return code;
}

int nvmlDeviceSetPersistenceMode(const char *device, int mode)
{
    FILE *file = open_answer(device, "persistence", "we");

    if (!file)
        return NOT_SUPPORTED;
    fprintf(file, "%d\n", mode);
    fclose(file);
    return SUCCESS;
}

int nvmlDeviceGetTotalEccErrors(const char *device, int kind, int counter,
                                unsigned long long *count)
{
    static const char *const names[2][2] = { { "corrected", "corrected_ever" },
                                             { "uncorrected", "uncorrected_ever" } };

    if (kind < 0 || kind > 1 || counter < 0 || counter > 1)
        return INVALID_ARGUMENT;
    return read_number(device, names[kind][counter], count);
}

int nvmlDeviceGetRetiredPagesPendingStatus(const char *device, int *pending)
{
    unsigned long long number;
    int code = read_number(device, "retiring", &number);

    *pending = (int)number;
    return code;
}

/* The file has a digit for each of the four. */
int nvmlDeviceGetRemappedRows(const char *device, unsigned *corrected, unsigned *uncorrected,
                              unsigned *pending, unsigned *failed)
{
    unsigned long long digits;
    int code = read_number(device, "rows", &digits);

    *corrected = digits / 1000;
    *uncorrected = digits / 100 % 10;
    *pending = digits / 10 % 10;
    *failed = digits % 10;
    return code;
}
