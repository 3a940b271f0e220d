/* Works out, from -i, -o and -e, which tasks each stream reaches and who opens its file. */
#pragma once
#include "launch/console/console.h"
#include "proto/relay.pb-c.h"

struct error;

struct routes {
    Pb__StepStreams streams; /* points at the next */
    Pb__StreamRoute route[3];
    int fd[3]; /* srun's own descriptor, or a file that it opened */
};

/* Borrows from `options`. The routes are whole even if a file cannot be opened. */
int routes_open(struct routes *routes, const Pb__StepGrant *grant,
                const struct console_options *options, struct error *err);
void routes_close(struct routes *routes);
