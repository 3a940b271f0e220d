#include "rdma/rate.h"

#include "base/util.h"

static const struct {
    const char *name;
    double lane_gbps;
} speeds[] = {
    { "SDR", 2.5 * 8 / 10 },
    { "DDR", 5.0 * 8 / 10 },
    { "QDR", 10.0 * 8 / 10 },
    { "FDR10", 10.3125 * 64 / 66 },
    { "FDR", 14.0625 * 64 / 66 },
    { "EDR", 25 },
    { "HDR", 50 },
    { "NDR", 100 },
    { "XDR", 200 },
};

double ib_rate_gbps(unsigned width, const char *speed)
{
    for (size_t i = 0; i < ARRAY_SIZE(speeds); i++) {
        if (streq(speed, speeds[i].name))
            return width * speeds[i].lane_gbps;
    }
    return 0;
}
