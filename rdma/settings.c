#include "rdma/settings.h"

#include "base/xalloc.h"

#define PKEY_NUMBER 0x7fff

static const Pb__LinkReport *choose_link(const Pb__FabricReport *report)
{
    static const Pb__LinkSetup__Rdma best_first[] = { PB__LINK_SETUP__RDMA__INFINIBAND,
                                                      PB__LINK_SETUP__RDMA__ROCE,
                                                      PB__LINK_SETUP__RDMA__SOFT_ROCE };

    for (size_t i = 0; i < ARRAY_SIZE(best_first); i++) {
        for (size_t j = 0; j < report->n_links; j++) {
            if (report->links[j]->rdma && report->links[j]->setup->rdma == best_first[i])
                return report->links[j];
        }
    }
    return NULL;
}

void rdma_job_settings(const Pb__FabricReport *report, struct strlist *env)
{
    const Pb__LinkReport *first = choose_link(report);
    AUTO_STRLIST struct strlist ports = { 0 };
    bool one_gid_index = true;

    if (!first)
        return;
    for (size_t i = 0; i < report->n_links; i++) {
        const Pb__RdmaReport *port = report->links[i]->rdma;

        if (port && streq(report->links[i]->setup->network, first->setup->network)) {
            strlist_addf(&ports, "%s:%u", port->device, port->port);
            one_gid_index &= port->gid_index == first->rdma->gid_index;
        }
    }

    AUTO_FREE char *list = strlist_join(&ports, ",");

    strlist_addf(env, "DROVER_RDMA_DEVICE=%s", first->rdma->device);
    strlist_addf(env, "DROVER_RDMA_PORT=%u", first->rdma->port);
    strlist_addf(env, "DROVER_RDMA_GID_INDEX=%u", first->rdma->gid_index);
    strlist_addf(env, "UCX_NET_DEVICES=%s", list);
    strlist_addf(env, "NCCL_IB_HCA==%s", list); /* its own '=' asks for whole names */
    /* Debian's Open MPI turns UCX off, and Open MPI itself takes it only for Mellanox's cards. */
    STRLIST_ADD(env, "OMPI_MCA_pml=ucx", "OMPI_MCA_pml_ucx_tls=any",
                "OMPI_MCA_pml_ucx_devices=any");
    if (first->setup->kind == PB__LINK_SETUP__KIND__PKEY) {
        strlist_addf(env, "UCX_IB_PKEY=0x%x", first->setup->tag & PKEY_NUMBER);
        strlist_addf(env, "NCCL_IB_PKEY=%u", first->rdma->pkey_index);
    }
    /* Neither asks the subnet manager for a path, so neither would learn it there. */
    if (first->setup->service_level) {
        strlist_addf(env, "UCX_IB_SL=%u", first->setup->service_level);
        strlist_addf(env, "NCCL_IB_SL=%u", first->setup->service_level);
    }
    /* Each takes one index for all ports. Where those differ, it has to choose for itself. */
    if (first->setup->rdma != PB__LINK_SETUP__RDMA__INFINIBAND && one_gid_index) {
        strlist_addf(env, "UCX_IB_GID_INDEX=%u", first->rdma->gid_index);
        strlist_addf(env, "NCCL_IB_GID_INDEX=%u", first->rdma->gid_index);
    }
    /* rdma_rxe fills in a datagram's header in a way that UCX takes for another's, and hangs. */
    if (first->setup->rdma == PB__LINK_SETUP__RDMA__SOFT_ROCE)
        STRLIST_ADD(env, "UCX_TLS=rc_verbs,ud_verbs,sm,self", "UCX_UD_VERBS_ETH_DGID_CHECK=n");
}
