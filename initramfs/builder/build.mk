PACKAGES += libzstd-dev
