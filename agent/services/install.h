/* Writes a node's files into a root, and puts back what the image had when one goes away. */
#pragma once
#include "base/util.h"
#include "proto/services.pb-c.h"

struct error;

/*
 * The root itself remembers what was done to it. It goes on after a failure, and reports the first.
 * A `guest` root gets only the site's files that are no secret: its owners may be anybody.
 */
int files_install(const char *root, const Pb__NodeFiles *files, bool guest, struct error *err);
