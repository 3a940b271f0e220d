/* OpenSM's settings for the cluster's InfiniBand networks. */
#pragma once

struct cluster;
struct strbuf;

/* Each appends a whole file: partitions.conf, and qos-policy.conf. */
void opensm_partitions(const struct cluster *cluster, struct strbuf *out);
void opensm_qos_policy(const struct cluster *cluster, struct strbuf *out);
