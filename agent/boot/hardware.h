/* The processors and memory of this machine. */
#pragma once
#include "proto/node.pb-c.h"

struct error;

/*
 * `root` holds proc/ and sys/. `pending_bytes` is memory that the image has yet to take. With
 * HWLOC_SYNTHETIC set, that topology is the machine. The caller frees *out with message_free.
 */
int hardware_survey(const char *root, uint64_t pending_bytes, Pb__Hardware **out,
                    struct error *err);
