PACKAGES += libibnetdisc-dev libibmad-dev libibumad-dev
TEST_PACKAGES += ibsim-utils libumad2sim0 opensm infiniband-diags

drover_USES += rdma/topology rdma
drover_LIBS += -libnetdisc -libmad
droverd_USES += rdma/topology rdma
