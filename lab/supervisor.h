/*
 * The first process of the lab's namespaces, which runs droverd and the machines. When it ends, the
 * kernel ends all else. Its requests are the faults, and:
 *   trust FINGERPRINT   the head's CA, for the agents of the process backend
 *   use-kvm
 *   check               fails if droverd or a machine has died
 *   stay                go on after the process that started it has gone
 */
#pragma once
#include "lab/lab.h"

/* It holds `lock_fd` for as long as it runs. The head and the machines are still off. */
int supervisor_start(const struct lab *lab, int lock_fd, struct error *err);

/* Fails, as wrong usage, unless `what` is a fault and has nodes exactly if it needs them. */
int supervisor_check_fault(const char *what, bool has_nodes, struct error *err);
