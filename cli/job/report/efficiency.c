#include "cli/job/report/efficiency.h"

static bool runs_at(const Pb__StepInfo *step, int64_t ms)
{
    return step->start_ms == ms || (step->start_ms < ms && (!step->end_ms || ms < step->end_ms));
}

uint64_t efficiency_peak_memory_kib(Pb__StepInfo *const *steps, size_t count)
{
    uint64_t peak = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t together = 0;

        for (size_t j = 0; j < count; j++) {
            if (runs_at(steps[j], steps[i]->start_ms))
                together += MAX(steps[j]->peak_memory_kib, steps[j]->max_rss_kib);
        }
        peak = MAX(peak, together);
    }
    return peak;
}

double efficiency_span_s(Pb__StepInfo *const *steps, size_t count)
{
    int64_t first = INT64_MAX, last = 0;

    for (size_t i = 0; i < count; i++) {
        if (!steps[i]->end_ms)
            return 0;
        if (steps[i]->start_ms)
            first = MIN(first, steps[i]->start_ms);
        last = MAX(last, steps[i]->end_ms);
    }
    return last > first ? (double)(last - first) / 1000 : 0;
}

static struct timed_run base_of(const struct timed_run *runs, size_t count)
{
    struct timed_run base = { UINT32_MAX, 0 };
    size_t repeats = 0;

    for (size_t i = 0; i < count; i++)
        base.cores = MIN(base.cores, runs[i].cores);
    for (size_t i = 0; i < count; i++) {
        if (runs[i].cores == base.cores)
            base.seconds += (runs[i].seconds - base.seconds) / (double)++repeats;
    }
    return base;
}

bool efficiency_fit(const struct timed_run *runs, size_t count, struct scaling *scaling)
{
    double mean_x = 0, mean_y = 0, spread = 0, covariance = 0;
    bool varied = false;

    for (size_t i = 0; i < count; i++) {
        mean_x += 1.0 / runs[i].cores / (double)count;
        mean_y += runs[i].seconds / (double)count;
        varied |= runs[i].cores != runs[0].cores;
    }
    if (!varied)
        return false;
    for (size_t i = 0; i < count; i++) {
        double dx = 1.0 / runs[i].cores - mean_x;

        spread += dx * dx;
        covariance += dx * (runs[i].seconds - mean_y);
    }

    double parallel = covariance / spread, serial = mean_y - parallel * mean_x;

    scaling->base = base_of(runs, count);
    scaling->serial_fraction = parallel <= 0 ? 1 : serial <= 0 ? 0 : serial / (serial + parallel);
    return true;
}
