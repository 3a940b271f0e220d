/* A client for the tests, which speaks to a lab's head in any role and does not keep to the rules.
 */
#pragma once
#include "base/error.h"
#include "base/strbuf.h"
#include "proto/conn.h"

#include <sys/types.h>

struct sender {
    const char *name;
    enum { ON_HEAD, STRANGER, NODE, THROUGH_NODE } way;
    uid_t uid; /* for ON_HEAD and THROUGH_NODE */
};

struct answer {
    int code;           /* the errno of a refusal; 0 for any other reply; ETIME for none */
    struct strbuf text; /* the cause, or the reply */
};

/* From $PROBE_HEAD, $PROBE_CA and $PROBE_NODE, a folder with a node's key, certificate and boot id.
 */
void session_init(void);
int session_connect_as(uid_t uid); /* a blocking socket */
int session_connect_tcp(void);
/* One request on a connection of its own. */
void session_ask(const struct sender *sender, const char *name, const void *body, size_t size,
                 int patience_ms, struct answer *answer);
_Noreturn void session_die(const struct error *err);

/* Each returns the exit status. */
int matrix_check(uid_t with_job, uid_t without_job);
int matrix_send_empty(uid_t with_job);
int pressure_apply(const char *kind, uid_t uid);
