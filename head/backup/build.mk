droverd_USES += head/backup
