/* A Warewulf node's network devices and BMC. */
#pragma once
#include "cli/import/draft.h"

/* Adds them to the draft, and removes from `flat` what it has carried over. */
void warewulf_read_cards(struct draft *draft, const char *node, json_t *flat, const char *netmask);
