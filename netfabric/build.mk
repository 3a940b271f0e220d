PACKAGES += libnl-route-3-dev
INCLUDES += -isystem /usr/include/libnl3
