droverd_USES += head/files
