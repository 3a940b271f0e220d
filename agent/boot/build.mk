PACKAGES += libhwloc-dev
drover-agent_USES += agent/boot
drover-agent_LIBS += -lhwloc
