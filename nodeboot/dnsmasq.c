#include "nodeboot/dnsmasq.h"

#include "base/children.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/map.h"
#include "base/root.h"
#include "base/spawn.h"
#include "base/text.h"
#include "base/xalloc.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define FIRST_DELAY_MS 100
#define LAST_DELAY_MS 10000
#define STABLE_MS 10000 /* if it lived this long, it starts again with the first delay */
#define NOBODY 65534
#define OWN_DIR "/tmp" /* where dnsmasq sees its folder */
#define SETTINGS_NAME "dnsmasq.conf"

struct dnsmasq {
    struct event_base *base;
    char *dir;
    void (*leased)(uint32_t address, void *arg);
    void *arg;
    struct dhcp_files files;
    struct map holders; /* from each address that this process has leased to the MAC */
    pid_t pid;          /* or 0 */
    bool replaced;      /* it has been told to end */
    bool started;       /* it has said so, and handles SIGHUP */
    int64_t start_ms, delay_ms;
    struct event *restart;
    struct event *readable; /* its log */
    struct evbuffer *log;
    char last_line[256];
    char problem[sizeof(struct error)];
};

static void handle_line(struct dnsmasq *dnsmasq, const char *line)
{
    char mac[MAC_TEXT_SIZE];
    uint32_t address = dhcp_parse_lease(line, mac);

    if (strstr(line, ": read " DHCP_HOSTS_PATH)) {
        dnsmasq->started = true;
        dnsmasq->problem[0] = '\0';
    }
    if (*line && !strstr(line, "FAILED to start up"))
        text_copy(dnsmasq->last_line, sizeof(dnsmasq->last_line), line);
    /* An admin who looks for a machine's MAC wants to see those that were turned away. */
    if (dnsmasq->started && !strstr(line, ": RTR-") &&
        (!strstr(line, ": DHCP") || strstr(line, "ignored") || strstr(line, "no address")))
        log_info("%s", line);
    else
        log_debug("%s", line);
    if (!address)
        return;
    free(map_remove_id(&dnsmasq->holders, address));
    map_put_id(&dnsmasq->holders, address, xstrdup(mac));
    dnsmasq->leased(address, dnsmasq->arg);
}

/* Returns whether there may be more. */
static bool read_log(struct dnsmasq *dnsmasq)
{
    int size = evbuffer_read(dnsmasq->log, event_get_fd(dnsmasq->readable), -1);

    if (size == 0)
        event_del(dnsmasq->readable);
    for (char *line; (line = evbuffer_readln(dnsmasq->log, NULL, EVBUFFER_EOL_LF)); free(line))
        handle_line(dnsmasq, line);
    return size > 0;
}

static void log_readable(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    read_log(arg);
}

static void failed(struct dnsmasq *dnsmasq, const char *cause)
{
    if (clock_steady_ms() - dnsmasq->start_ms > STABLE_MS)
        dnsmasq->delay_ms = 0;
    dnsmasq->delay_ms = MIN(MAX(2 * dnsmasq->delay_ms, FIRST_DELAY_MS), LAST_DELAY_MS);
    evtimer_add(dnsmasq->restart, TIMEVAL_MS(dnsmasq->delay_ms));

    AUTO_FREE char *problem = xasprintf("no node can boot, as dnsmasq is not running: %s", cause);

    if (!streq(problem, dnsmasq->problem))
        log_error("%s", problem);
    text_copy(dnsmasq->problem, sizeof(dnsmasq->problem), problem);
}

static void start(struct dnsmasq *dnsmasq);

static void ended(int wait_status, void *arg)
{
    struct dnsmasq *dnsmasq = arg;

    while (read_log(dnsmasq))
        continue;

    int log_fd = event_get_fd(dnsmasq->readable);

    event_free(take_ptr(&dnsmasq->readable));
    close(log_fd);
    dnsmasq->pid = 0;
    if (dnsmasq->replaced) {
        start(dnsmasq);
        return;
    }

    const char *said = strstr(dnsmasq->last_line, ": ");
    AUTO_FREE char *status = xasprintf("it ended with status %d", spawn_exit_code(wait_status));

    failed(dnsmasq, said && !dnsmasq->started ? said + 2 : status);
}

/*
 * If dnsmasq changed its own user, the kernel would no longer kill it along with its parent. So it
 * starts as nobody, with the capabilities that it needs, and with its folder where it can reach it.
 */
static int confine(void *arg, struct error *err)
{
    static const int needed[] = { CAP_NET_ADMIN, CAP_NET_RAW, CAP_NET_BIND_SERVICE };
    const struct dnsmasq *dnsmasq = arg;
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
        sets[0].effective = sets[0].permitted = sets[0].inheritable |= CAP_TO_MASK(needed[i]);
    if (root_unshare(err) < 0)
        return error_result(err);
    if (mount(dnsmasq->dir, OWN_DIR, NULL, MS_BIND, NULL) < 0 || prctl(PR_SET_KEEPCAPS, 1) < 0 ||
        setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0 ||
        syscall(SYS_capset, &header, sets) < 0)
        return error_set(err, errno, "cannot take away its privileges: %m");
    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, needed[i], 0, 0) < 0)
            return error_set(err, errno, "cannot let it use the network: %m");
    }
    return 0;
}

static int write_file(const struct dnsmasq *dnsmasq, const char *name, const struct strbuf *text,
                      struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dnsmasq->dir, name);

    if (fs_make_dirs(dnsmasq->dir, 0755, err) < 0)
        return error_result(err);
    return fs_replace(path, strbuf_text(text), text->length, 0644, false, err);
}

static int write_hosts(const struct dnsmasq *dnsmasq, struct error *err)
{
    if (write_file(dnsmasq, basename(DHCP_NAMES_PATH), &dnsmasq->files.names, err) < 0)
        return error_result(err);
    return write_file(dnsmasq, basename(DHCP_HOSTS_PATH), &dnsmasq->files.hosts, err);
}

static int launch(struct dnsmasq *dnsmasq, struct error *err)
{
    int ends[2];

    if (write_file(dnsmasq, SETTINGS_NAME, &dnsmasq->files.settings, err) < 0 ||
        write_hosts(dnsmasq, err) < 0)
        return error_result(err);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot make a pipe: %m");

    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    static const char settings[] = "--conf-file=" OWN_DIR "/" SETTINGS_NAME;
    const struct spawn spawn = {
        .argv = SPAWN_ARGV("dnsmasq", "--keep-in-foreground", settings),
        .fds = (const int[]){ -1, -1, theirs },
        .n_fds = 3,
        .new_session = true,
        .dies_with_parent = true,
        .prepare = confine,
        .arg = dnsmasq,
    };
    pid_t pid = spawn_start(&spawn, err);

    if (pid < 0)
        return pid;
    dnsmasq->pid = pid;
    evutil_make_socket_nonblocking(ours);
    dnsmasq->readable =
        event_new(dnsmasq->base, take_fd(&ours), EV_READ | EV_PERSIST, log_readable, dnsmasq);
    event_add(dnsmasq->readable, NULL);
    children_watch(dnsmasq->base, pid, ended, dnsmasq);
    return 0;
}

static void start(struct dnsmasq *dnsmasq)
{
    struct error err;

    evtimer_del(dnsmasq->restart);
    map_free(&dnsmasq->holders, free);
    dnsmasq->replaced = dnsmasq->started = false;
    dnsmasq->last_line[0] = '\0';
    dnsmasq->start_ms = clock_steady_ms();
    if (!dnsmasq->files.settings.length)
        dnsmasq->problem[0] = '\0';
    else if (launch(dnsmasq, &err) < 0)
        failed(dnsmasq, err.cause);
}

static void restart_due(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    start(arg);
}

struct dnsmasq *dnsmasq_new(struct event_base *base, const char *dir,
                            void (*leased)(uint32_t address, void *arg), void *arg)
{
    struct dnsmasq *dnsmasq = xmalloc(sizeof(*dnsmasq));

    *dnsmasq = (struct dnsmasq){ .base = base, .dir = xstrdup(dir), .leased = leased, .arg = arg };
    dnsmasq->restart = evtimer_new(base, restart_due, dnsmasq);
    dnsmasq->log = evbuffer_new();
    return dnsmasq;
}

/* dnsmasq would keep such an address from its new owner until the lease ran out. */
static bool moves_a_lease(const struct dnsmasq *dnsmasq)
{
    AUTO_FREE char *hosts = xstrdup(strbuf_text(&dnsmasq->files.hosts));
    struct error ignored;

    for (char *rest = hosts, *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *mac = strsep(&line, ","), *holder = NULL;
        uint32_t address;

        if (line && ipv4_parse(strsep(&line, ","), &address, &ignored) == 0)
            holder = map_get_id(&dnsmasq->holders, address);
        if (holder && !streq(holder, mac))
            return true;
    }
    return false;
}

void dnsmasq_configure(struct dnsmasq *dnsmasq, struct dhcp_files *files)
{
    AUTO_DHCP_FILES struct dhcp_files old = dnsmasq->files;
    bool same_settings = streq(strbuf_text(&old.settings), strbuf_text(&files->settings));
    bool same_hosts = streq(strbuf_text(&old.hosts), strbuf_text(&files->hosts)) &&
                      streq(strbuf_text(&old.names), strbuf_text(&files->names));
    struct error err;

    dnsmasq->files = *files;
    *files = (struct dhcp_files){ 0 };
    if (same_settings && same_hosts)
        return;
    if (!dnsmasq->pid) {
        start(dnsmasq);
    } else if (same_settings && dnsmasq->started && !moves_a_lease(dnsmasq) &&
               write_hosts(dnsmasq, &err) == 0) {
        kill(dnsmasq->pid, SIGHUP);
    } else {
        dnsmasq->replaced = true;
        kill(dnsmasq->pid, SIGKILL); /* it has nothing to save */
    }
}

const char *dnsmasq_problem(const struct dnsmasq *dnsmasq)
{
    return *dnsmasq->problem ? dnsmasq->problem : NULL;
}

void dnsmasq_kill(struct dnsmasq *dnsmasq)
{
    if (dnsmasq->pid) {
        kill(dnsmasq->pid, SIGKILL);
        spawn_wait(dnsmasq->pid);
    }
    dnsmasq->pid = 0;
}
