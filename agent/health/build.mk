drover-agent_USES += agent/health
