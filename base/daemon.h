/* What droverd and the agent both need before they start. */
#pragma once

struct event_base;

/*
 * An event loop that SIGTERM and SIGINT end. Also ignores SIGPIPE and SIGHUP, sets the umask to 022
 * and lifts the limit on open files to its ceiling.
 */
struct event_base *daemon_loop_new(void);
