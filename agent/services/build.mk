drover-agent_USES += agent/services launch/shepherd
TEST_PACKAGES += openssh-client
SOAK_PACKAGES += nfs-ganesha slapd
