/* A node root: an image under a writable overlay in RAM, with what makes it this node's. */
#pragma once
#include "proto/node.pb-c.h"

struct error;

/*
 * Builds it at `root`, in place of an unfinished one, and keeps its changes in the new folder
 * `root`.rw. What is mounted in it later shows in the jobs that have entered it.
 */
int noderoot_assemble(const char *root, const char *image_path, const char *node_name,
                      const Pb__NodeSetup *setup, struct error *err);

/* Replaces a file in it, or a link in that file's place. */
int noderoot_write(const char *root, const char *path, const char *text, struct error *err);
