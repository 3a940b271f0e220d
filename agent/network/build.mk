drover-agent_USES += agent/network rdma
