/* How well jobs used what they held. */
#pragma once
#include "base/util.h"
#include "proto/query.pb-c.h"

/* The most that a job's steps can have held together: the peaks of those that overlapped. */
uint64_t efficiency_peak_memory_kib(Pb__StepInfo *const *steps, size_t count);

/* From the first step's start to the last one's end; 0 if there are none, or one still runs. */
double efficiency_span_s(Pb__StepInfo *const *steps, size_t count);

struct timed_run {
    uint32_t cores;
    double seconds;
};

struct scaling {
    struct timed_run base; /* the fewest cores, and the mean time on them */
    double serial_fraction;
};

/*
 * Fits Amdahl's law, time = serial + parallel / cores, by least squares. Returns false unless there
 * are runs on at least two core counts.
 */
bool efficiency_fit(const struct timed_run *runs, size_t count, struct scaling *scaling);
