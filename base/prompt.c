#include "base/prompt.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TURN_NS 500000
#define LONG_TURN_NS 10000000 /* a thread that wakes may cut short any turn longer than its own */
#define GIVING_WAY_NICE 10

/* What an admin or a user has chosen stands. */
static bool has_usual_policy(struct sched_attr *now)
{
    return syscall(SYS_sched_getattr, 0, now, sizeof(*now), 0) == 0 &&
           now->sched_policy == SCHED_NORMAL && now->sched_nice == 0;
}

void prompt_thread(int boost)
{
    struct sched_attr wanted = { 0 };

    if (!has_usual_policy(&wanted))
        return;
    wanted.sched_flags = SCHED_FLAG_RESET_ON_FORK;
    wanted.sched_runtime = TURN_NS;
    wanted.sched_nice = -boost;
    if (syscall(SYS_sched_setattr, 0, &wanted, 0) < 0 && boost)
        prompt_thread(0);
}

void prompt_give_way(void)
{
    struct sched_attr wanted = { 0 };

    if (!has_usual_policy(&wanted))
        return;
    wanted.sched_flags &= SCHED_FLAG_RESET_ON_FORK; /* only root may clear it */
    wanted.sched_runtime = LONG_TURN_NS;
    wanted.sched_nice = GIVING_WAY_NICE;
    syscall(SYS_sched_setattr, 0, &wanted, 0);
}
