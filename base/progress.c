#include "base/progress.h"

#include "base/clock.h"
#include "base/units.h"

#include <stdio.h>

#define TERMINAL_EVERY_MS 200
#define PLAIN_EVERY_MS 5000
#define BAR "=============================="
#define BAR_WIDTH ((int)sizeof(BAR) - 1)
#define WIPE_LINE "\r\033[K"

static void rest(struct progress *progress)
{
    progress->due_ms =
        clock_steady_ms() + (progress->on_terminal ? TERMINAL_EVERY_MS : PLAIN_EVERY_MS);
}

struct progress progress_start(const char *what, uint64_t total_bytes)
{
    struct progress progress = { what, total_bytes, .on_terminal = isatty(STDERR_FILENO) };

    rest(&progress);
    return progress;
}

void progress_set(struct progress *progress, uint64_t done_bytes)
{
    uint64_t total = progress->total_bytes;

    progress->done_bytes = done_bytes;
    if (clock_steady_ms() < progress->due_ms)
        return;
    rest(progress);
    progress->drawn = progress->on_terminal;
    fprintf(stderr, "%s%s: ", progress->drawn ? WIPE_LINE : "", progress->what);
    if (progress->drawn && total)
        fprintf(stderr, "[%-*.*s] ", BAR_WIDTH, (int)(MIN(done_bytes, total) * BAR_WIDTH / total),
                BAR);
    fprintf(stderr, "%s%s%s%s", units_size(done_bytes).text, total ? " of " : "",
            total ? units_size(total).text : "", progress->drawn ? "" : "\n");
}

void progress_end(struct progress *progress)
{
    if (progress->drawn)
        fputs(WIPE_LINE, stderr);
    progress->drawn = false;
}
