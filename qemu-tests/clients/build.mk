CLIENT_PACKAGES := busybox-static clustershell lmod snakemake

# Not under the build folder: the lab's users must be able to read it.
export DROVER_CLIENT_CACHE ?= /var/cache/drover-tests

.PHONY: test-clients
test-clients:
	@tools/install-packages $(PACKAGES) $(TEST_PACKAGES) $(CLIENT_PACKAGES)
	@qemu-tests/clients/install-conda "$(DROVER_CLIENT_CACHE)"
	@$(SUBMAKE) all
	@tests/run $(BUILD) clients
