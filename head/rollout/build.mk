droverd_USES += head/rollout
