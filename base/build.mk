PACKAGES += uthash-dev
