TEST_EXTRAS += $(BUILD)/tests/faults.so

$(BUILD)/tests/faults.so: $(wildcard tests/faults/*.[ch])
	$(call say,LINK,$@)
	@$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g -shared -fPIC -o $@ $(filter %.c,$^) -pthread
