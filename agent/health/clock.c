/* Whether the node's clock agrees with the head's. */
#include "base/clock.h"
#include "agent/health/checks.h"
#include "base/units.h"
#include "base/xalloc.h"

#define TOLERANCE_MS 2000

struct reading {
    const struct health_context *context;
    int64_t asked_ms; /* on the steady clock */
};

int health_judge_clock(int64_t head_ms, int64_t now_ms, int64_t round_trip_ms, struct error *err)
{
    /* The head read its clock at some time during the round trip. */
    int64_t behind_ms = head_ms - now_ms, ahead_ms = now_ms - round_trip_ms - head_ms;
    int64_t off_ms = MAX(behind_ms, ahead_ms);

    if (off_ms <= TOLERANCE_MS)
        return 0;
    return error_set(err, ERANGE, "its clock is %s %s the head's",
                     units_duration((off_ms + 500) / 1000).text,
                     behind_ms > 0 ? "behind" : "ahead of");
}

static void on_reading(const struct frame *reply, void *arg)
{
    AUTO_FREE struct reading *reading = arg;
    AUTO_MESSAGE Pb__HeadClock *head = NULL;
    int result = HEALTH_UNDECIDED;
    struct error err;

    if (frame_unpack(reply, &pb__head_clock__descriptor, &head, &err) >= 0)
        result = health_judge_clock(head->now_ms, clock_wall_ms(),
                                    clock_steady_ms() - reading->asked_ms, &err);
    health_finish(reading->context, result, &err);
}

static void ask_head(struct agent *agent, const struct health_context *context)
{
    const Pb__HeadClockGet request = PB__HEAD_CLOCK_GET__INIT;

    if (!agent->link) {
        health_finish(context, HEALTH_UNDECIDED, NULL);
        return;
    }

    struct reading *reading = xmalloc(sizeof(*reading));

    *reading = (struct reading){ context, clock_steady_ms() };
    conn_call(agent->link, &request.base, on_reading, reading);
}

/* A link to a silent head ends well within the timeout, and that is not the clock's fault. */
const struct health_check health_clock_check = {
    .name = "clock",
    .every_s = 300,
    .timeout_s = 120,
    .start = ask_head,
};
