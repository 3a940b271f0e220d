/* The process's signals and its terminal, taken over for as long as a step runs. */
#pragma once
#include "base/util.h"
#include "proto/relay.pb-c.h"

/* Returns a descriptor that gives each caught signal's number as a byte, or a negative errno. */
int terminal_catch_signals(void);

/* Passes every key on, if stdin is a terminal. */
void terminal_make_raw(void);
bool terminal_is_raw(void);

/* Undoes both. */
void terminal_restore(void);

Pb__WindowSize terminal_size(void);

/* Whether reading `fd` would take a terminal's keys from the job that has the foreground. */
bool terminal_in_background(int fd);
