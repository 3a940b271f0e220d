/*
 * RDMA writes over a reliable connection, as perftest's ib_write_lat and ib_write_bw make them.
 * Nothing is closed, as the program ends after one test.
 */
#include "base/xalloc.h"
#include "rdma/linktest/linktest.h"

#include <dlfcn.h>
#include <infiniband/verbs.h>

#define LIBRARY "libibverbs.so.1"
#define DEPTH 128
#define MAX_IN_FLIGHT (8 << 20) /* bytes, so that a slow link is soon done */
#define WANTED_INLINE 220
#define ACK_TIMEOUT 17 /* 4.096 us times 2 to this power: half a second */
#define RETRIES 7
#define HOP_LIMIT 64

enum word { WORD_QP, WORD_LID, WORD_GID_HIGH, WORD_GID_LOW, WORD_KEY, WORD_ADDRESS, WORD_MTU };

/* The calls that move data are inline, and reach the provider through the context. */
#define FUNCTIONS(F)                                                                               \
    F(get_device_list)                                                                             \
    F(get_device_name)                                                                             \
    F(open_device)                                                                                 \
    F(query_port)                                                                                  \
    F(query_gid) F(alloc_pd) F(reg_mr) F(create_cq) F(create_qp) F(modify_qp) F(wc_status_str)

struct verbs {
#define DECLARE(name) __typeof__(ibv_##name) *(name);
    FUNCTIONS(DECLARE)
    struct ibv_context *context;
    struct ibv_port_attr port;
    union ibv_gid gid;
    struct ibv_mr *out, *in;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    size_t max_inline;
    struct note peer;
};

static int load_library(struct verbs *verbs, struct error *err)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    bool complete = library != NULL;

#define LOAD(name) complete = complete && (verbs->name = dlsym(library, "ibv_" #name));
    FUNCTIONS(LOAD)
    return complete ? 0 : error_set(err, ELIBACC, "the image has no usable " LIBRARY);
}

static int open_port(struct verbs *verbs, const struct verbs_address *address, struct error *err)
{
    struct ibv_device **device = verbs->get_device_list(NULL);

    while (device && *device && !streq(verbs->get_device_name(*device), address->device))
        device++;
    if (!device || !*device)
        return error_set(err, ENODEV, "the image's libibverbs has no provider for %s",
                         address->device);
    verbs->context = verbs->open_device(*device);
    if (!verbs->context ||
        verbs->query_port(verbs->context, address->port, (void *)&verbs->port) != 0 ||
        verbs->query_gid(verbs->context, address->port, (int)address->gid_index, &verbs->gid) != 0)
        return error_set(err, EIO, "cannot open %s: %m", address->device);
    return 0;
}

static int make_queues(struct end *end, struct error *err)
{
    struct verbs *verbs = end->verbs;
    struct ibv_pd *domain = verbs->alloc_pd(verbs->context);

    if (!domain || !(verbs->cq = verbs->create_cq(verbs->context, DEPTH, NULL, NULL, 0)))
        return error_set(err, EIO, "cannot make a completion queue: %m");
    verbs->out = verbs->reg_mr(domain, end->out, end->capacity, IBV_ACCESS_LOCAL_WRITE);
    verbs->in = verbs->reg_mr(domain, end->in, end->capacity,
                              IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    if (!verbs->out || !verbs->in)
        return error_set(err, EIO, "cannot register memory: %m");
    /* A device does not say how much it can take inline. */
    for (verbs->max_inline = WANTED_INLINE;; verbs->max_inline /= 2) {
        struct ibv_qp_init_attr wanted = {
            .send_cq = verbs->cq,
            .recv_cq = verbs->cq,
            .cap = { DEPTH, 1, 1, 1, verbs->max_inline },
            .qp_type = IBV_QPT_RC,
            .sq_sig_all = 1,
        };

        verbs->qp = verbs->create_qp(domain, &wanted);
        if (verbs->qp)
            return 0;
        if (!verbs->max_inline)
            return error_set(err, EIO, "cannot make a queue pair: %m");
    }
}

static int connect_queues(const struct end *end, struct error *err)
{
    const struct verbs *verbs = end->verbs;
    const uint64_t *peer = verbs->peer.words;
    struct ibv_qp_attr attr = {
        .pkey_index = end->address.pkey_index,
        .port_num = end->address.port,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = MIN((uint64_t)verbs->port.active_mtu, peer[WORD_MTU]),
        .dest_qp_num = peer[WORD_QP],
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .min_rnr_timer = 12,
        .timeout = ACK_TIMEOUT,
        .retry_cnt = RETRIES,
        .rnr_retry = RETRIES,
        .ah_attr = { .dlid = peer[WORD_LID],
                     .port_num = end->address.port,
                     .is_global = verbs->port.link_layer == IBV_LINK_LAYER_ETHERNET,
                     .grh = { .sgid_index = end->address.gid_index, .hop_limit = HOP_LIMIT } },
    };
    static const struct {
        enum ibv_qp_state state;
        int mask;
    } steps[] = {
        { IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS },
        { IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER },
        { IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                           IBV_QP_MAX_QP_RD_ATOMIC },
    };

    attr.ah_attr.grh.dgid.global.subnet_prefix = htobe64(peer[WORD_GID_HIGH]);
    attr.ah_attr.grh.dgid.global.interface_id = htobe64(peer[WORD_GID_LOW]);
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        attr.qp_state = steps[i].state;

        int code = verbs->modify_qp(verbs->qp, &attr, IBV_QP_STATE | steps[i].mask);

        if (code != 0)
            return error_set(err, EIO, "cannot connect a queue pair: %s", strerror(code));
    }
    return 0;
}

static int open_verbs(struct end *end, struct error *err)
{
    struct verbs *verbs = end->verbs = xcalloc(1, sizeof(*verbs));

    if (load_library(verbs, err) < 0 || open_port(verbs, &end->address, err) < 0 ||
        make_queues(end, err) < 0)
        return error_result(err);
    verbs->peer = (struct note){ .words = {
                                     [WORD_QP] = verbs->qp->qp_num,
                                     [WORD_LID] = verbs->port.lid,
                                     [WORD_GID_HIGH] = be64toh(verbs->gid.global.subnet_prefix),
                                     [WORD_GID_LOW] = be64toh(verbs->gid.global.interface_id),
                                     [WORD_KEY] = verbs->in->rkey,
                                     [WORD_ADDRESS] = (uintptr_t)end->in,
                                     [WORD_MTU] = verbs->port.active_mtu,
                                 } };
    if (end->fd >= 0 &&
        (note_send(end->fd, &verbs->peer, err) < 0 || note_receive(end->fd, &verbs->peer, err) < 0))
        return error_result(err);
    return connect_queues(end, err);
}

static int post_write(const struct end *end, size_t size, struct error *err)
{
    const struct verbs *verbs = end->verbs;
    struct ibv_sge part = { (uintptr_t)end->out, size, verbs->out->lkey };
    struct ibv_send_wr *refused, request = {
        .sg_list = &part,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = size <= verbs->max_inline ? IBV_SEND_INLINE : 0,
        .wr.rdma = { verbs->peer.words[WORD_ADDRESS], verbs->peer.words[WORD_KEY] },
    };
    int code = ibv_post_send(verbs->qp, &request, &refused);

    return code ? error_set(err, EIO, "cannot post a write: %s", strerror(abs(code))) : 0;
}

/* Waits until writes have arrived, and returns how many. */
static int await_writes(const struct verbs *verbs, struct error *err)
{
    struct ibv_wc done[16];
    int count;

    do
        count = ibv_poll_cq(verbs->cq, ARRAY_SIZE(done), done);
    while (count == 0);
    for (int i = 0; i < count; i++) {
        if (done[i].status != IBV_WC_SUCCESS)
            return error_set(err, EIO, "an RDMA write failed: %s",
                             verbs->wc_status_str(done[i].status));
    }
    return count > 0 ? count : error_set(err, EIO, "cannot poll the completion queue");
}

static int send_message(struct end *end, size_t size, uint8_t mark, struct error *err)
{
    end->out[size - 1] = mark;
    return post_write(end, size, err) < 0 ? error_result(err) : await_writes(end->verbs, err);
}

static int receive_message(struct end *end, size_t size, uint8_t previous, UNUSED struct error *err)
{
    uint8_t mark;

    do
        mark = __atomic_load_n(&end->in[size - 1], __ATOMIC_ACQUIRE);
    while (mark == previous);
    return mark;
}

static int flood(struct end *end, size_t size, int64_t until_ns, uint64_t *count, struct error *err)
{
    size_t depth = MIN(DEPTH, MAX(2, MAX_IN_FLIGHT / size)), in_flight = 0;
    bool more = true;

    while (more || in_flight) {
        for (; more && in_flight < depth; in_flight++) {
            if (post_write(end, size, err) < 0)
                return error_result(err);
        }

        int arrived = await_writes(end->verbs, err);

        if (arrived < 0)
            return arrived;
        in_flight -= arrived;
        *count += arrived;
        more = more && linktest_now_ns() < until_ns;
    }
    return 0;
}

const struct transport verbs_transport = {
    .open = open_verbs,
    .send = send_message,
    .receive = receive_message,
    .flood = flood,
};
