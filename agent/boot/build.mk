PACKAGES += libhwloc-dev
drover-agent_USES += agent/boot images images/node initramfs netfabric nodeboot
drover-agent_LIBS += -lhwloc -lkmod -lnl-route-3 -lnl-3
SOAK_PACKAGES += nfs-ganesha nfs-ganesha-mem
