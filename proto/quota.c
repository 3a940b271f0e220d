#include "proto/quota.h"

#include "base/children.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/strbuf.h"
#include "base/xalloc.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define REQUEST_US (1000000 / QUOTA_REQUESTS_PER_S)
/* Users together leave half of the descriptors to root and the nodes, and one takes a part of that.
 */
#define ALL_USERS_SHARE 2
#define ONE_USER_SHARE 4
#define LIGHT_LINK_USE (1 << 20)
#define SMALL_REPLIES (64 << 10)

struct tenancy {
    struct quotas *quotas;
    struct quota *quota;
    struct conn *conn;
    size_t bytes;
    bool evicted;
};

struct quota *quota_of(struct quotas *quotas, uid_t uid)
{
    struct quota *quota = map_get_id(&quotas->by_uid, uid);

    if (!quota) {
        quota = xcalloc(1, sizeof(*quota));
        quota->uid = uid;
        map_put_id(&quotas->by_uid, uid, quota);
    }
    return quota;
}

static int too_much_held(const struct quota *quota, struct error *err)
{
    error_set(err, EUSERS, "the unfinished requests and unread replies of uid %u take over %u MiB",
              quota->uid, QUOTA_BYTES >> 20);
    return error_hint(err, "run fewer commands at once");
}

int quota_take_request(struct quota *quota, int64_t now_ms, struct error *err)
{
    int64_t now_us = now_ms * 1000;

    if (quota->bytes > QUOTA_BYTES)
        return too_much_held(quota, err);
    if (quota->busy_until_us - now_us >= QUOTA_BURST_S * INT64_C(1000000)) {
        error_set(err, EUSERS,
                  "uid %u is over the limit of %d requests a second, or half of the head's time",
                  quota->uid, QUOTA_REQUESTS_PER_S);
        return error_hint(err, "ask less often; one job array does the work of many submissions");
    }
    quota->busy_until_us = MAX(quota->busy_until_us, now_us) + REQUEST_US;
    return 0;
}

void quota_charge_time(struct quota *quota, int64_t cpu_us)
{
    quota->busy_until_us += MAX(2 * cpu_us - REQUEST_US, 0);
}

void quota_charge_link(struct quota *quota, size_t bytes)
{
    const int64_t now_us = clock_steady_ms() * 1000;

    quota->carried_until_us =
        MIN(MAX(quota->carried_until_us, now_us) + (int64_t)bytes, now_us + QUOTA_LINK_BACKLOG);
}

bool quota_overloads_link(const struct quota *quota, const struct conn *link)
{
    return conn_queued(link) > QUOTA_LINK_BACKLOG &&
           quota->carried_until_us - clock_steady_ms() * 1000 > LIGHT_LINK_USE;
}

int quota_check_relays(const struct quota *quota, struct error *err)
{
    if (quota->uid != 0 && quota->relays >= QUOTA_RELAYS) {
        error_set(err, EUSERS, "uid %u has %d steps started from this host, which is the limit",
                  quota->uid, QUOTA_RELAYS);
        return error_hint(err, "wait for some to end; one step can run many tasks");
    }
    return 0;
}

static void on_relay_ended(UNUSED int wait_status, void *quota)
{
    ((struct quota *)quota)->relays--;
}

void quota_watch_relay(struct quota *quota, struct event_base *base, pid_t pid)
{
    quota->relays++;
    children_watch(base, pid, on_relay_ended, quota);
}

/* An Error with the id 0 answers whatever the peer has asked. */
static void say_farewell(struct conn *conn, const struct error *err)
{
    AUTO_STRBUF struct strbuf frame = { 0 };

    if (conn_queued(conn))
        return;
    wire_encode_error(&frame, 0, err);
    send(bufferevent_getfd(conn_stream(conn)), frame.data, frame.length,
         MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void on_buffer_changed(struct evbuffer *buffer, const struct evbuffer_cb_info *change,
                              void *arg)
{
    struct tenancy *tenancy = arg;
    struct bufferevent *stream = conn_stream(tenancy->conn);

    tenancy->bytes += change->n_added - change->n_deleted;
    tenancy->quota->bytes += change->n_added - change->n_deleted;
    if (!change->n_added || tenancy->quota->bytes <= QUOTA_BYTES)
        return;
    if (buffer == bufferevent_get_input(stream)) {
        tenancy->evicted = true;
        conn_limit(tenancy->conn, 0);
    } else if (change->orig_size > SMALL_REPLIES) {
        /* Its requests were admitted before their replies took any room. */
        bufferevent_trigger_event(stream, BEV_EVENT_TIMEOUT, BEV_TRIG_DEFER_CALLBACKS);
    }
}

static int check_connections(const struct quotas *quotas, const struct quota *quota,
                             struct error *err)
{
    static struct rlimit files;

    if (!files.rlim_cur)
        getrlimit(RLIMIT_NOFILE, &files);

    size_t for_all = files.rlim_cur / ALL_USERS_SHARE;
    size_t for_one = MIN(QUOTA_CONNECTIONS, for_all / ONE_USER_SHARE);

    if (quota->connections >= for_one)
        error_set(err, EUSERS, "uid %u has %zu commands connected, which is the limit", quota->uid,
                  for_one);
    else if (quotas->connections >= for_all)
        error_set(err, EUSERS, "users have %zu commands connected, which is the limit", for_all);
    else
        return 0;
    return error_hint(err, "end some; a job that sbatch has queued needs no connection");
}

struct tenancy *tenancy_begin(struct quotas *quotas, uid_t uid, struct conn *conn)
{
    struct quota *quota = quota_of(quotas, uid);
    struct error err;

    if (check_connections(quotas, quota, &err) < 0) {
        say_farewell(conn, &err);
        return NULL;
    }

    struct tenancy *tenancy = xmalloc(sizeof(*tenancy));

    *tenancy = (struct tenancy){ .quotas = quotas, .quota = quota, .conn = conn };
    quotas->connections++;
    quota->connections++;
    evbuffer_add_cb(bufferevent_get_input(conn_stream(conn)), on_buffer_changed, tenancy);
    evbuffer_add_cb(bufferevent_get_output(conn_stream(conn)), on_buffer_changed, tenancy);
    return tenancy;
}

void tenancy_end(struct tenancy *tenancy, const char *why)
{
    struct error err;

    if (!tenancy)
        return;

    struct bufferevent *stream = conn_stream(tenancy->conn);

    if (why && evbuffer_get_length(bufferevent_get_input(stream))) {
        if (tenancy->evicted)
            too_much_held(tenancy->quota, &err);
        else
            error_record(&err, EPROTO, "%s", why);
        say_farewell(tenancy->conn, &err);
    }
    evbuffer_remove_cb(bufferevent_get_input(stream), on_buffer_changed, tenancy);
    evbuffer_remove_cb(bufferevent_get_output(stream), on_buffer_changed, tenancy);
    tenancy->quota->bytes -= tenancy->bytes;
    tenancy->quota->connections--;
    tenancy->quotas->connections--;
    free(tenancy);
}
