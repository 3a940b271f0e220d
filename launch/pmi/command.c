#include "launch/pmi/command.h"

#include <errno.h>

#define LENGTH_SIZE 6

static bool add_field(struct pmi_command *command, char *field)
{
    char *equals = strchr(field, '=');

    if (!equals || equals == field || command->n_fields == PMI_MAX_FIELDS)
        return false;
    *equals = '\0';
    pmi_command_add(command, field, equals + 1);
    return true;
}

static ssize_t parse_line(char *bytes, size_t size, struct pmi_command *command)
{
    char *newline = memchr(bytes, '\n', MIN(size, PMI_MAX_COMMAND));

    if (!newline)
        return size >= PMI_MAX_COMMAND ? -EBADMSG : 0;
    *newline = '\0';
    for (char *rest = bytes; rest;) {
        rest += strspn(rest, " ");

        /* These come last, and may hold spaces. */
        bool to_end = starts_with(rest, "value=") || starts_with(rest, "message=");
        char *field = to_end ? take_ptr(&rest) : strsep(&rest, " ");

        if (*field && !add_field(command, field))
            return -EBADMSG;
    }
    return newline - bytes + 1;
}

static ssize_t parse_counted(char *bytes, size_t size, struct pmi_command *command)
{
    char digits[LENGTH_SIZE + 1] = "", *after;

    if (size < LENGTH_SIZE)
        return 0;
    memcpy(digits, bytes, LENGTH_SIZE);

    unsigned long length = strtoul(digits, &after, 10);

    if (after == digits || after[strspn(after, " ")] || length > PMI_MAX_COMMAND)
        return -EBADMSG;
    if (size < LENGTH_SIZE + length)
        return 0;

    char *field = bytes + LENGTH_SIZE, *to = field, *end = field + length;

    for (char *from = field; from < end; from++) {
        if (*from != ';' || (from + 1 < end && from[1] == ';')) {
            *to++ = *from;
            from += *from == ';';
            continue;
        }
        *to++ = '\0';
        if (!add_field(command, field))
            return -EBADMSG;
        field = to;
    }
    return field == to ? (ssize_t)(LENGTH_SIZE + length) : -EBADMSG;
}

ssize_t pmi_command_parse(char *bytes, size_t size, int version, struct pmi_command *command)
{
    command->n_fields = 0;
    if (size == 0)
        return 0;
    return version == 2 ? parse_counted(bytes, size, command) : parse_line(bytes, size, command);
}

const char *pmi_command_get(const struct pmi_command *command, const char *key)
{
    for (size_t i = 0; i < command->n_fields; i++) {
        if (streq(command->fields[i].key, key))
            return command->fields[i].value;
    }
    return "";
}

void pmi_command_add(struct pmi_command *command, const char *key, const char *value)
{
    if (command->n_fields < PMI_MAX_FIELDS)
        command->fields[command->n_fields++] = (struct pmi_field){ key, value };
}

static void format_counted(const struct pmi_command *command, struct strbuf *out)
{
    AUTO_STRBUF struct strbuf body = { 0 };

    for (size_t i = 0; i < command->n_fields; i++) {
        strbuf_printf(&body, "%s=", command->fields[i].key);
        for (const char *c = command->fields[i].value; *c; c++) {
            if (*c == ';')
                strbuf_putc(&body, ';');
            strbuf_putc(&body, *c);
        }
        strbuf_putc(&body, ';');
    }
    strbuf_printf(out, "%-*zu%s", LENGTH_SIZE, body.length, strbuf_text(&body));
}

void pmi_command_format(const struct pmi_command *command, int version, struct strbuf *out)
{
    if (version == 2) {
        format_counted(command, out);
        return;
    }
    for (size_t i = 0; i < command->n_fields; i++)
        strbuf_printf(out, "%s%s=%s", i ? " " : "", command->fields[i].key,
                      command->fields[i].value);
    strbuf_putc(out, '\n');
}
