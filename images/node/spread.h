/* Spreads an image over the NUMA nodes, so that it takes the same from the jobs on each. */
#pragma once

/* Until spread_end, what this thread allocates is interleaved. Without NUMA they do nothing. */
void spread_begin(void);
void spread_end(void);
