#include "nodeboot/dnsmasq.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/map.h"
#include "base/root.h"
#include "base/spawn.h"
#include "base/supervised.h"
#include "base/xalloc.h"

#include <grp.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define NOBODY 65534
#define OWN_DIR "/tmp" /* where dnsmasq sees its folder */
#define SETTINGS_NAME "dnsmasq.conf"
#define MOST_SOCKETS 256
#define RECEIVE_BUFFER (32 << 20) /* over a kilobyte for each request that waits */

struct dnsmasq {
    char *dir;
    void (*leased)(uint32_t address, void *arg);
    void *arg;
    struct dhcp_files files;
    struct map holders; /* from each address that this process has leased to the MAC */
    struct supervised *process;
    pid_t pid;
};

/*
 * The kernel's usual buffer holds under 200 requests. Machines that are switched on together also
 * ask again together, so most of a large cluster would give up. dnsmasq has no option for this.
 */
static void enlarge_buffers(pid_t pid)
{
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    const int room = RECEIVE_BUFFER;
    int enlarged = 0;

    for (int theirs = 0; theirs < MOST_SOCKETS; theirs++) {
        AUTO_CLOSE int fd = pidfd_getfd(process, theirs, 0);
        int protocol = 0;

        getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){ sizeof(protocol) });
        if (protocol == IPPROTO_UDP)
            enlarged += setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)) == 0;
    }
    if (!enlarged)
        log_info("cannot enlarge dnsmasq's buffers; to boot over 500 nodes at once, raise the "
                 "sysctl net.core.rmem_default and restart droverd");
}

static const char *logged(const char *line, void *arg)
{
    struct dnsmasq *dnsmasq = arg;
    const char *said = strstr(line, ": ");
    char mac[MAC_TEXT_SIZE];
    uint32_t address = dhcp_parse_lease(line, mac);

    if (strstr(line, ": read " DHCP_HOSTS_PATH)) {
        enlarge_buffers(dnsmasq->pid);
        supervised_set_ready(dnsmasq->process);
    }
    /* An admin who looks for a machine's MAC wants to see those that were turned away. */
    if (supervised_is_ready(dnsmasq->process) && !strstr(line, ": RTR-") &&
        (!strstr(line, ": DHCP") || strstr(line, "ignored") || strstr(line, "no address")))
        log_info("%s", line);
    else
        log_debug("%s", line);
    if (address) {
        free(map_remove_id(&dnsmasq->holders, address));
        map_put_id(&dnsmasq->holders, address, xstrdup(mac));
        dnsmasq->leased(address, dnsmasq->arg);
    }
    return said && !strstr(line, "FAILED to start up") ? said + strlen(": ") : NULL;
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

static pid_t launch(int log_fd, void *arg, struct error *err)
{
    struct dnsmasq *dnsmasq = arg;

    map_free(&dnsmasq->holders, free);
    if (write_file(dnsmasq, SETTINGS_NAME, &dnsmasq->files.settings, err) < 0 ||
        write_hosts(dnsmasq, err) < 0)
        return error_result(err);

    static const char settings[] = "--conf-file=" OWN_DIR "/" SETTINGS_NAME;
    const struct spawn spawn = {
        .argv = SPAWN_ARGV("dnsmasq", "--keep-in-foreground", settings),
        .fds = (const int[]){ -1, -1, log_fd },
        .n_fds = 3,
        .new_session = true,
        .dies_with_parent = true,
        .prepare = confine,
        .arg = dnsmasq,
    };

    return dnsmasq->pid = spawn_start(&spawn, err);
}

struct dnsmasq *dnsmasq_new(struct event_base *base, const char *dir,
                            void (*leased)(uint32_t address, void *arg), void *arg)
{
    struct dnsmasq *dnsmasq = xmalloc(sizeof(*dnsmasq));
    const struct supervised_program program = { "no node can boot, as dnsmasq is not running",
                                                launch, logged, dnsmasq };

    *dnsmasq = (struct dnsmasq){
        .dir = xstrdup(dir), .leased = leased, .arg = arg, .process = supervised_new(base, &program)
    };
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
    if (same_settings && !moves_a_lease(dnsmasq) && write_hosts(dnsmasq, &err) == 0)
        supervised_reload(dnsmasq->process);
    else
        supervised_replace(dnsmasq->process, dnsmasq->files.settings.length > 0);
}

const char *dnsmasq_problem(const struct dnsmasq *dnsmasq)
{
    return supervised_problem(dnsmasq->process);
}

void dnsmasq_kill(struct dnsmasq *dnsmasq)
{
    supervised_kill(dnsmasq->process);
}
