droverd_USES += head/boot initramfs/builder nodeboot
droverd_LIBS += -levent_extra -lkmod -lzstd
