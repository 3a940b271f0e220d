PACKAGES += nettle-dev

PROGRAMS += drover-relay
drover-relay_MAIN := launch/relay/main.c
drover-relay_USES := launch/relay launch/pmi launch proto base
drover-relay_LIBS := -levent_core -lnettle -lprotobuf-c
