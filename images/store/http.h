/* Serves chunks over HTTP: GET /chunks/HASH. */
#pragma once
#include "images/store/store.h"

/* Blocks until the peer closes the socket, stalls or talks nonsense. SIGPIPE must not kill. */
void http_serve_chunks(const struct store *store, int fd);
