droverd_USES += head/rollout
TEST_PACKAGES += binutils bsdutils
