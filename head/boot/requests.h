/* Answers the HTTP requests of booting nodes. */
#pragma once

struct bundles;
struct http_request;
struct head;

/* Answers now, or when the node's files have been built. */
void requests_answer(struct head *head, struct bundles *bundles, struct http_request *request);
