/*
 * How the agent and drover-linktest talk. The program is called as
 *
 *     drover-linktest loopback|serve|measure [OPTIONS] [SIZE]...
 *
 * and writes lines on stdout, each of which starts with one of the words below.
 */
#pragma once

#define LINKTEST_PROGRAM "drover-linktest"
#define LINKTEST_LISTENER_FD 3 /* for serve */
#define LINKTEST_TOKEN                                                                             \
    "DROVER_LINKTEST_TOKEN" /* the variable by which the two ends know each other */
#define LINKTEST_MAX_SIZE (64 << 20)
#define LINKTEST_MAX_SIZES 32
#define LINKTEST_MAX_DURATION_MS 10000

#define LINKTEST_STARTED "started"
#define LINKTEST_SAMPLE "sample "           /* SIZE LATENCY_US BYTES_PER_SECOND */
#define LINKTEST_FAILED "failed "           /* CAUSE */
#define LINKTEST_UNAVAILABLE "unavailable " /* CAUSE: the image has no means of running it */
