# Only the header: the program loads the libibverbs of the image that it runs in.
PACKAGES += libibverbs-dev

PROGRAMS += drover-linktest
drover-linktest_MAIN := rdma/linktest/main.c
drover-linktest_USES := rdma/linktest base
