TEST_PACKAGES += busybox-static
BENCH_PROGRAMS += $(BUILD)/bench/floor-init

$(BUILD)/bench/floor-init: bench/floor_main.c
	$(call say,LINK,$@)
	@$(call link_with_musl,$@,$<)
BENCH_PACKAGES += cpio openssh-client openssl
