#include "launch/pmi/pmi.h"

#include "base/error.h"
#include "base/xalloc.h"
#include "launch/pmi/pmix_gate.h"
#include "launch/pmi/server.h"

struct pmi {
    struct pmi_options options;
    struct pmi_server *server;
    struct pmix_gate *gate;
};

struct pmi *pmi_new(const struct pmi_options *options)
{
    struct pmi *pmi = xcalloc(1, sizeof(*pmi));

    pmi->options = *options;
    if (is_empty(options->kind) || streq(options->kind, "pmi2"))
        pmi->server = pmi_server_new(&pmi->options);
    if (is_empty(options->kind) || starts_with(options->kind, "pmix"))
        pmi->gate = pmix_gate_new(&pmi->options);
    pmi->options.kind = pmi->options.secret = NULL; /* they were only lent */
    return pmi;
}

int pmi_prepare_task(struct pmi *pmi, uint32_t rank, struct strlist *env, int *fd,
                     struct error *err)
{
    if (pmi->gate && pmix_gate_prepare_task(pmi->gate, rank, env, err) < 0)
        return error_result(err);
    return pmi->server ? pmi_server_prepare_task(pmi->server, rank, env, fd, err) : 0;
}

void pmi_deliver(struct pmi *pmi, const ProtobufCMessage *message)
{
    if (pmi->server && message->descriptor == &pb__pmi_release__descriptor &&
        pmi_server_release(pmi->server, (const Pb__PmiRelease *)message))
        return;
    if (pmi->gate)
        pmix_gate_deliver(pmi->gate, message);
}

void pmi_abort(const struct pmi_options *options, uint32_t rank, int status, const char *text)
{
    Pb__PmiAbort message = PB__PMI_ABORT__INIT;

    message.rank = rank;
    message.status = status;
    message.text = (char *)text;
    options->send(options->arg, &message);
}
