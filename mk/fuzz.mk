# Fuzzing. `make test` replays the seeds in its own two builds; only `make fuzz` needs clang's.

FUZZ_PACKAGES := clang libclang-rt-dev
FUZZ_CC ?= clang
FUZZ_FLAGS ?= -O1 -g
FUZZ_SECONDS ?= 120
FUZZ_SOURCES := $(filter-out %/main.c,$(wildcard tests/fuzz/*.c))

$(foreach v,obj sanitized,\
	$(eval $(BUILD)/$(v)/tests/unit/fuzz_seeds_test: $(FUZZ_SOURCES:%.c=$(BUILD)/$(v)/%.o)))

$(BUILD)/fuzzer: $(patsubst %.c,$(BUILD)/sanitized/%.o,tests/fuzz/main.c $(FUZZ_SOURCES)) \
		$(call archives,sanitized,$(FOLDERS))
	$(call say,LINK,$@)
	@$(call link,$(SANITIZE) -fsanitize=fuzzer,$(ALL_LIBS))

.PHONY: fuzz
fuzz:
	@tools/install-packages $(PACKAGES) $(FUZZ_PACKAGES)
	@$(SUBMAKE) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' $(BUILD)/fuzz/fuzzer \
		SANITIZE='$(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all'
	@tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(JOBS) $(FUZZ_TARGETS)
