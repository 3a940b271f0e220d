PROGRAMS += drover-lab
drover-lab_MAIN := lab/main.c
drover-lab_USES := lab config base
drover-lab_LIBS := -lyaml -ljansson -lcrypto
PACKAGES += curl iproute2 ipxe-qemu libjansson-dev libssl-dev ovmf qemu-system-x86 xz-utils zstd
PACKAGES += openipmi
