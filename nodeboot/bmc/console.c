/* Serial over LAN. ipmitool wants a terminal, so it gets one. */
#include "base/fs.h"
#include "base/spawn.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "nodeboot/bmc/bmc.h"
#include "proto/core.pb-c.h"
#include "proto/wire.h"

#include <poll.h>
#include <pty.h>
#include <signal.h>

#define GREETING "[SOL Session operational."
#define GREETING_MS 30000

/* Returns what followed the greeting's line. */
static const char *await_greeting(const struct bmc *bmc, int terminal, struct strbuf *said,
                                  struct error *err)
{
    char bytes[1024];

    strbuf_puts(said, "");
    while (poll(&(struct pollfd){ terminal, POLLIN, 0 }, 1, GREETING_MS) > 0) {
        ssize_t size = read(terminal, bytes, sizeof(bytes));

        if (size <= 0)
            break;
        strbuf_add(said, bytes, size);

        const char *greeting = strstr(said->data, GREETING);

        if (greeting && strchr(greeting, '\n'))
            return strchr(greeting, '\n') + 1;
    }
    if (strstr(strbuf_text(said), "already active")) {
        error_set(err, EBUSY, "someone else has this console");
        error_hint(err, "--force ends their session");
    } else {
        error_set(err, EIO, "the BMC at %s gives no console: %.300s", bmc->call->host,
                  said->length ? text_printable(text_trim(said->data)) : "it does not answer");
        error_hint(err, "enable serial over LAN there");
    }
    return NULL;
}

/* Returns whether it was the admin who left. */
static bool join(int admin, int terminal)
{
    struct pollfd ends[] = { { admin, POLLIN, 0 }, { terminal, POLLIN, 0 } };
    char bytes[4096];

    while (poll(ends, ARRAY_SIZE(ends), -1) >= 0 || errno == EINTR) {
        for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
            ssize_t size = ends[i].revents ? read(ends[i].fd, bytes, sizeof(bytes)) : 0;

            if (ends[i].revents && size <= 0)
                return i == 0;
            if (size && fs_write_all(ends[!i].fd, bytes, size) < 0)
                return i == 1;
        }
    }
    return true;
}

static pid_t start_ipmitool(const struct bmc *bmc, int *terminal, struct error *err)
{
    AUTO_STRLIST struct strlist argv = { 0 }, env = { 0 };
    AUTO_CLOSE int line = -1;
    struct termios raw = { 0 };

    cfmakeraw(&raw);
    cfsetspeed(&raw, B115200);
    if (openpty(terminal, &line, NULL, &raw, NULL) < 0)
        return error_set(err, errno, "cannot make a terminal: %m");
    ipmi_command_line(bmc, &argv, &env);
    STRLIST_ADD(&argv, "sol", "activate");
    return spawn_start(&(struct spawn){ .argv = (const char *const *)argv.items,
                                        .env = (const char *const *)env.items,
                                        .fds = (const int[]){ line, line, line },
                                        .n_fds = 3,
                                        .dies_with_parent = true },
                       err);
}

/* The usual advice is about `power`, which is right as it is if Redfish works. */
static int explain_need_of_ipmi(struct error *err)
{
    if (err->code == EHOSTUNREACH || err->code == ETIMEDOUT || err->code == EACCES)
        error_record_hint(err, "enable IPMI over LAN (UDP port 623) for the same user and "
                               "password, or use the BMC's own console");
    return error_prefix(err, "a console uses IPMI, also with 'type: redfish'");
}

int console_serve(struct bmc *bmc, int fd, struct error *err)
{
    AUTO_STRBUF struct strbuf said = { 0 };
    AUTO_CLOSE int terminal = -1;
    const Pb__Ok ok = PB__OK__INIT;
    struct error ignored; /* there may be no session to end */

    /* This finds the cipher, and explains a wrong password better than a console would. */
    if (ipmi_protocol.get_state(bmc, err) < 0)
        return bmc->call->redfish ? explain_need_of_ipmi(err) : error_result(err);
    if (bmc->call->force)
        ipmi_end_console(bmc, &ignored);

    pid_t pid = start_ipmitool(bmc, &terminal, err);

    if (pid < 0)
        return pid;

    const char *early = await_greeting(bmc, terminal, &said, err);
    bool left = early && (wire_send(fd, FRAME_REPLY, bmc->call->reply_id, &ok.base, err) < 0 ||
                          fs_write_all(fd, early, strlen(early)) < 0 || join(fd, terminal));

    kill(pid, SIGKILL);
    spawn_wait(pid);
    if (left)
        ipmi_end_console(bmc, &ignored);
    return early ? 0 : error_result(err);
}
