PROGRAMS += drover-lab
drover-lab_MAIN := lab/main.c
drover-lab_USES := lab nodeboot config base
drover-lab_LIBS := -lyaml -ljansson -lcrypto
LAB_PACKAGES := curl iproute2 ipxe-qemu openipmi ovmf qemu-system-x86 xz-utils zstd
PACKAGES += $(LAB_PACKAGES) libjansson-dev libssl-dev
