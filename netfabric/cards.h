/* Finds cards by their MAC or port GUID, and gives them their names. */
#pragma once
#include "netfabric/session.h"
#include "proto/network.pb-c.h"

/*
 * The card that has this setup's MAC or GUID, or with neither, its name. Fails with -ENODEV,
 * listing the cards that there are.
 */
int cards_find(const struct session *session, const Pb__LinkSetup *setup, struct rtnl_link **out,
               struct error *err);

/*
 * Renames the cards that have a MAC or a GUID, and moves other cards out of the way of all the
 * names. Nothing changes if one of those is missing. It refreshes the session.
 */
int cards_name(struct session *session, const Pb__NetworkSetup *setup, struct error *err);
