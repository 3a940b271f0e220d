/* Reads what the kernel logs, without ever waiting. */
#pragma once
#include "base/util.h"

struct kernel_message {
    uint64_t sequence;
    uint64_t uptime_us;
    unsigned priority; /* the facility times 8, plus the level: the kernel's own are 0 to 7 */
    char text[1024];   /* on one line */
};

/* Returns a descriptor, or -1, which the others take as an empty log. */
int kernel_messages_open(bool with_earlier);
bool kernel_messages_next(int fd, struct kernel_message *message);

/* Reads a record of /dev/kmsg. */
bool kernel_message_parse(const char *record, struct kernel_message *message);

/* The warnings and errors that are still unread, as one short line. The caller frees it. */
char *kernel_messages_complaints(int fd);
