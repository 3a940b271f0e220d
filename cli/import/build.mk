drover_USES += cli/import
