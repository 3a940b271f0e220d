PACKAGES += libevent-dev libprotobuf-c-dev libssl-dev protobuf-c-compiler
