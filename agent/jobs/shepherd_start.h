#pragma once

struct error;
struct event_base;

/* Starts a shepherd for that folder of the spool, and returns a socket that is connected to it. */
int shepherd_start(struct event_base *base, const char *folder, struct error *err);
