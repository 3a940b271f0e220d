PACKAGES += libkmod-dev musl-tools zlib1g-dev

PROGRAMS += drover-modprobe
drover-modprobe_MAIN := initramfs/modprobe_main.c
drover-modprobe_USES := initramfs base
drover-modprobe_LIBS := -lkmod -lz

drover-agent_LIBS += -lz
droverd_USES += initramfs
droverd_LIBS += -lz

EXTRAS += $(BUILD)/bin/drover-init

# Static, so that PID 1 depends on no library. Arguments: the program and its one source file.
link_with_musl = musl-gcc -std=gnu11 -D_GNU_SOURCE -I. $(WARNINGS) -Os -static -o $(1) $(2)

$(BUILD)/bin/drover-init: initramfs/init_main.c initramfs/layout.h base/clock.h base/site.h base/util.h
	$(call say,LINK,$@)
	@$(call link_with_musl,$@,$<)
