/* A trial boot: one of a new kernel, which must come back through the firmware if it fails. */
#pragma once

/* On its command line: the seconds that it has to reach the head. */
#define TRIAL_KEY "drover.trial"
/* These follow that, and hold until the trial has passed. */
#define TRIAL_ARGUMENTS "oops=panic", "panic=3"
