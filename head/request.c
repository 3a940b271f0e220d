#include "head/request.h"

#include "base/error.h"
#include "base/xalloc.h"
#include "head/db.h"
#include "head/gate.h"
#include "proto/conn.h"

#include <fcntl.h>

struct held_reply {
    struct request *request;
    ProtobufCMessage *reply;
};

static void request_free(struct request *request)
{
    message_free(request->message);
    message_free((void *)request->user);
    free(request);
}

void request_reply(struct request *request, const ProtobufCMessage *reply)
{
    pending_reply(request->pending, reply);
    request_free(request);
}

void request_fail(struct request *request, const struct error *err)
{
    pending_fail(request->pending, err);
    request_free(request);
}

void request_forward(struct request *request, const struct frame *reply)
{
    pending_forward(request->pending, reply);
    request_free(request);
}

static void on_durable(void *arg)
{
    AUTO_FREE struct held_reply *held = arg;

    request_reply(held->request, held->reply);
    message_free(held->reply);
}

void request_reply_durable(struct request *request, const ProtobufCMessage *reply)
{
    struct held_reply *held = xmalloc(sizeof(*held));

    *held = (struct held_reply){ request, reply ? message_copy(reply) : NULL };
    pending_watch(request->pending, NULL, NULL);
    db_after_commit(request->head->db, on_durable, held);
}

static void on_gone(bool cancelled, void *arg)
{
    struct request *request = arg;

    request->gone(request, cancelled || request->local, request->gone_arg);
    request_reply(request, NULL);
}

void request_watch(struct request *request,
                   void (*gone)(struct request *request, bool for_good, void *arg), void *arg)
{
    request->gone = gone;
    request->gone_arg = arg;
    pending_watch(request->pending, gone ? on_gone : NULL, request);
}

int request_take_socket(struct request *request, uint32_t *id, struct error *err)
{
    if (!request->local)
        return error_set(err, EPERM, "this works only on the head");

    int fd = peer_take_socket(request->peer);

    if (fd < 0)
        return error_set(err, -fd, "cannot take over the connection: %s", strerror(-fd));
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
    *id = request->id;
    request_reply(request, NULL); /* goes nowhere now */
    return fd;
}
