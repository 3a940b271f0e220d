droverd_USES += head/services
