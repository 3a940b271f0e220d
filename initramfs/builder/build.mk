PACKAGES += libzstd-dev
TEST_PACKAGES += cpio iproute2 kmod zstd
drover_USES += initramfs/builder
drover_LIBS += -lzstd
