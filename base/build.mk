PACKAGES += libjansson-dev uthash-dev
