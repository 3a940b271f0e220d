/* InfiniBand's speeds, and what a link carries once its line code is taken off. */
#pragma once

/* `speed` is "SDR" to "XDR", or "FDR10". Gives 0 for one that is not known. */
double ib_rate_gbps(unsigned width, const char *speed);
