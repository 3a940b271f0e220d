# Slurm's own packages are only unpacked, by bench/slurm. These are the libraries that they need.
BENCH_PACKAGES += libgcrypt20 libhwloc15 libjson-c5 liblz4-1 libmunge2 libnuma1 libpam0g libpmix2 \
	libreadline8 psmisc
BENCH_PROGRAMS += $(BUILD)/bench/stopwatch

$(BUILD)/bench/stopwatch: bench/peer/stopwatch_main.c
	$(call say,LINK,$@)
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -o $@ $<
