/* The first process of an edit's namespaces. */
#pragma once
#include "images/source/edit.h"

/* Enters `root`, and runs the command with /proc, /dev, /sys, DNS and the binds. */
int edit_inside(const char *root, const struct edit *edit, struct error *err);
