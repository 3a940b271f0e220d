#include "base/kernel_messages.h"

#include "base/strbuf.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <syslog.h>

#define MAX_RECORD 8192
#define MAX_COMPLAINTS 300

int kernel_messages_open(bool with_earlier)
{
    int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0 && !with_earlier)
        lseek(fd, 0, SEEK_END);
    return fd;
}

bool kernel_message_parse(const char *record, struct kernel_message *message)
{
    const char *text = strchr(record, ';');
    size_t length = 0;
    char *end;

    message->priority = strtoul(record, &end, 10);
    if (!text || *end != ',')
        return false;
    message->sequence = strtoull(end + 1, &end, 10);
    message->uptime_us = *end == ',' ? strtoull(end + 1, NULL, 10) : 0;
    for (text++; *text && *text != '\n' && length < sizeof(message->text) - 1; text++) {
        bool line_break = starts_with(text, "\\x0a");

        message->text[length++] = (char)(line_break ? ' ' : *text);
        text += line_break ? 3 : 0;
    }
    message->text[length] = '\0';
    text_trim(message->text);
    return true;
}

bool kernel_messages_next(int fd, struct kernel_message *message)
{
    char record[MAX_RECORD + 1];

    for (;;) {
        ssize_t size = read(fd, record, MAX_RECORD);

        /* EPIPE says that some were overwritten before they were read. */
        if (size < 0 && errno == EPIPE)
            continue;
        if (size <= 0)
            return false;
        record[size] = '\0';
        if (kernel_message_parse(record, message))
            return true;
    }
}

char *kernel_messages_complaints(int fd)
{
    struct kernel_message message;
    struct strbuf all = { 0 };

    while (all.length < MAX_COMPLAINTS && kernel_messages_next(fd, &message)) {
        /* Any module from outside the kernel's tree gets several lines about taint. */
        if (message.priority <= LOG_WARNING && !strstr(message.text, "taint") &&
            !strstr(strbuf_text(&all), message.text))
            strbuf_printf(&all, "%s%.*s", all.length ? " " : "", MAX_COMPLAINTS, message.text);
    }
    return strbuf_take(&all);
}
