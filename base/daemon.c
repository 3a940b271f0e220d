#include "base/daemon.h"

#include "base/util.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

static void on_stop(UNUSED int number, UNUSED short what, void *base)
{
    event_base_loopbreak(base);
}

struct event_base *daemon_loop_new(void)
{
    struct event_base *base = event_base_new();
    struct rlimit files;

    if (!base)
        abort();
    umask(022);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    evsignal_add(evsignal_new(base, SIGTERM, on_stop, base), NULL);
    evsignal_add(evsignal_new(base, SIGINT, on_stop, base), NULL);
    return base;
}
