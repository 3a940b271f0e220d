#include "head/dispatch.h"

#include "base/error.h"
#include "base/xalloc.h"
#include "head/gate.h"
#include "head/request.h"
#include "head/users.h"
#include "proto/conn.h"
#include "proto/packed.h"

#define MAX_OPEN_REQUESTS 65536 /* on one connection */

/* A request whose sender is being looked up. */
struct arrival {
    struct request *request;
    const struct handler *handler;
    struct frame frame;
    gid_t gid;
    uint8_t body[];
};

static const struct handler *find_handler(const struct frame *frame)
{
    for (const struct head_module *const *module = head_modules; *module; module++) {
        for (const struct handler *row = (*module)->handlers; row && row->type; row++) {
            if (frame_is(frame, row->type))
                return row;
        }
    }
    return NULL;
}

static int refuse(const struct request *request, const struct handler *handler, struct error *err)
{
    if (!(handler->roles & ROLE_ADMIN) || !request->user)
        return error_set(err, EPERM, "this sender may not send %s", handler->type->short_name);
    error_set(err, EPERM, "permission denied: this is for admins, on the head");
    return error_hint(err, "run it there as root, or as a member of 'admins' in cluster.yaml");
}

static void run(struct request *request, const struct handler *handler, const struct frame *frame)
{
    struct error err = { 0 };
    int result = handler->roles & request->roles ? 0 : refuse(request, handler, &err);

    if (result == 0)
        result = frame_unpack(frame, handler->type, &request->message, &err);
    if (result == 0)
        result = handler->run(request, &err);
    if (result < 0)
        request_fail(request, &err);
}

static void on_user(const Pb__User *user, void *arg)
{
    AUTO_FREE struct arrival *arrival = arg;
    struct request *request = arrival->request;

    /* Its peer may have gone too. */
    if (pending_abandoned(request->pending)) {
        request_reply(request, NULL);
        return;
    }

    Pb__User *copy = message_copy(&user->base);

    copy->gid = arrival->gid;
    request->user = copy;
    request->roles = ROLE_USER;
    if (request->local && users_is_admin(request->head, user))
        request->roles |= ROLE_ADMIN;
    run(request, arrival->handler, &arrival->frame);
}

static const struct handler *handler_or_fail(struct request *request, const struct frame *frame)
{
    const struct handler *handler = find_handler(frame);
    struct error err;

    if (!handler) {
        error_set(&err, ENOSYS, "the head does not know the request %s", frame->name);
        error_hint(&err, "upgrade the head first, then nodes and commands");
        request_fail(request, &err);
    }
    return handler;
}

static void from_user(struct request *request, const struct frame *frame, uid_t uid, gid_t gid)
{
    const struct handler *handler = handler_or_fail(request, frame);

    if (!handler)
        return;

    struct arrival *arrival = xmalloc(sizeof(*arrival) + frame->size);

    *arrival = (struct arrival){ request, handler, *frame, gid };
    arrival->frame.body = arrival->body;
    if (frame->size)
        memcpy(arrival->body, frame->body, frame->size);
    users_lookup(request->head, uid, on_user, arrival);
}

static void from_user_on_node(struct request *request, const struct frame *outer)
{
    AUTO_MESSAGE Pb__Forward *forward = NULL;
    struct frame inner;
    struct error err;

    if (frame_unpack(outer, &pb__forward__descriptor, &forward, &err) < 0 ||
        frame_from_packed(forward->request, &inner, &err) < 0)
        request_fail(request, &err);
    else
        from_user(request, &inner, forward->uid, forward->gid);
}

void dispatch(struct peer *peer, const struct frame *frame)
{
    struct request *request = xmalloc(sizeof(*request));
    const struct handler *handler;
    struct error err;

    *request = (struct request){
        .head = peer->head,
        .pending = pending_new(peer->conn, frame),
        .peer = peer,
        .id = frame->id,
        .local = peer->local,
    };
    if (conn_open_requests(peer->conn) > MAX_OPEN_REQUESTS) {
        error_set(&err, EAGAIN, "more than %d requests are waiting", MAX_OPEN_REQUESTS);
        request_fail(request, &err);
    } else if (peer->local) {
        from_user(request, frame, peer->uid, peer->gid);
    } else if (peer->node && frame_is(frame, &pb__forward__descriptor)) {
        from_user_on_node(request, frame);
    } else if ((handler = handler_or_fail(request, frame))) {
        request->node = peer->node;
        request->roles = peer->node ? ROLE_NODE : ROLE_STRANGER;
        run(request, handler, frame);
    }
}
