PACKAGES += libzstd-dev
TEST_PACKAGES += cpio iproute2 kmod zstd
