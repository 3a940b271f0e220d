#include "gpu/xid.h"

#include "base/error.h"

#define ADDRESS_LENGTH 10 /* 0000:41:00 */

static const struct {
    unsigned long number;
    const char *meaning;
} fatal[] = {
    { 48, "a double-bit ECC error" },
    { 62, "its micro-controller halted" },
    { 64, "it could not retire bad memory" },
    { 74, "an NVLink error" },
    { 79, "it has fallen off the bus" },
    { 92, "a high rate of single-bit ECC errors" },
    { 95, "an uncontained ECC error" },
    { 119, "its GSP does not answer" },
    { 120, "a GSP error" },
    { 140, "an unrecovered ECC error" },
};

/* Reads "PCI:0000:41:00 ...): 79", and returns what follows the number; or NULL. */
static const char *read_event(const char *text, const char **address, unsigned long *number)
{
    const char *colon = strstr(text, "): ");
    char *end;

    *address = starts_with(text, "PCI:") ? text + strlen("PCI:") : text;
    if (!colon || strspn(*address, "0123456789abcdef:") < ADDRESS_LENGTH)
        return NULL;
    *number = strtoul(colon + strlen("): "), &end, 10);
    return end;
}

int gpu_judge_log_line(const char *line, struct error *err)
{
    /* Only from the start of the line, as a user chooses the process names further on. */
    const char *gpu = starts_with(line, "NVRM: Xid (");
    const char *fabric = starts_with(line, "nvidia-nvswitch");
    const char *address, *rest;
    unsigned long number;

    if (fabric)
        fabric = starts_with(fabric + strspn(fabric, "0123456789"), ": SXid (");
    if (fabric && (rest = read_event(fabric, &address, &number)) && starts_with(rest, ", Fatal"))
        return error_set(err, EIO, "NVSwitch %.*s logged the fatal SXid %lu", ADDRESS_LENGTH,
                         address, number);
    if (!gpu || !read_event(gpu, &address, &number))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
        if (fatal[i].number == number)
            return error_set(err, EIO, "GPU %.*s logged Xid %lu: %s", ADDRESS_LENGTH, address,
                             number, fatal[i].meaning);
    }
    return 0;
}
