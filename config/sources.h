/*
 * The files that a configuration names: sources and templates of `files`, and password files.
 * cluster_parse() lists them. Their contents are added next, before anything else sees the cluster.
 */
#pragma once
#include "base/strbuf.h"
#include "config/cluster.h"

#define SOURCE_MAX_SIZE (4 << 20)
#define SOURCES_MAX_SIZE (15 << 20) /* with the largest YAML file, this fits in one message */

struct source_file {
    const char *name; /* as the configuration has it */
    const struct value *at;
    bool secret; /* its contents may go to no output, difference or log */
    /* NULL until it is added, and for ever in revisions from before files were stored. */
    const char *data; /* followed by a NUL */
    size_t size;
};

/* NULL unless the cluster names that file and has its contents. Takes constant time. */
const struct source_file *cluster_source(const struct cluster *cluster, const char *name);

/* Copies the contents. Ignores a file that the cluster does not name. */
void cluster_add_source(struct cluster *cluster, const char *name, const void *data, size_t size);

/*
 * Adds them all from the disk, relative to cluster->file_name. If `unread` is not NULL, a file that
 * cannot be opened gets a line in it, and is no failure.
 */
int cluster_read_sources(struct cluster *cluster, struct strlist *unread, struct error *err);

/* Fails unless the templates work for all their nodes and, with `all`, no file is missing. */
int cluster_check_sources(const struct cluster *cluster, bool all, struct error *err);

/* Appends a line for each file whose contents differ. It says no more than that. */
void cluster_diff_sources(const struct cluster *before, const struct cluster *after,
                          struct strlist *lines);

/* Where the file `name` of the configuration `config_path` is. The caller frees it. */
char *source_path(const char *config_path, const char *name);

/* The name of the source or template that this node gets the file from. The caller frees it. */
char *file_source_name(const struct cluster *cluster, const struct node_config *node,
                       const struct file_config *file);

/* Appends what the node gets. Fails with -ENOENT if the cluster lacks the contents. */
int file_contents(const struct cluster *cluster, const struct node_config *node,
                  const struct file_config *file, struct strbuf *out, struct error *err);
