/* Each of these adds a source's files to a tree. On failure the tree is only fit to be freed. */
#pragma once
#include "images/source/tree.h"

/* The files must stay as they are until the tree is packed. Enters no other mount. */
int read_folder(struct tree *tree, const char *path, struct error *err);

/* A tar with any compression. `fd` may be a pipe. */
int read_tar(struct tree *tree, int fd, struct error *err);

/* The same, but only to compare: it keeps a fingerprint of each file, and not its bytes. */
int survey_tar(struct tree *tree, int fd, struct error *err);

/* A container's layer: a tar whose whiteouts hide files of the layers before it. */
int read_layer(struct tree *tree, int fd, struct error *err);

/* Whether it starts with one of the transports that read_container takes. */
bool is_container(const char *source);
/* oci:DIR[:TAG], or through skopeo oci-archive:, docker-archive: or docker://. */
int read_container(struct tree *tree, const char *source, struct error *err);
