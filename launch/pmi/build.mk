# The tests build one MPI program with each library.
TEST_PACKAGES += libmpich-dev libopenmpi-dev mpich openmpi-bin
TIDY_INCLUDES += $(addprefix -isystem ,$(wildcard /usr/include/*/mpich))
