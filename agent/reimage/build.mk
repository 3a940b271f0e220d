drover-agent_USES += agent/reimage
