#include "base/prompt.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TURN_NS 500000
#define GIVING_WAY_NICE 10

void prompt_thread(int boost)
{
    struct sched_attr wanted = { 0 };

    /* What an admin or a user has chosen stands. */
    if (syscall(SYS_sched_getattr, 0, &wanted, sizeof(wanted), 0) < 0 ||
        wanted.sched_policy != SCHED_NORMAL || wanted.sched_nice != 0)
        return;
    wanted.sched_flags = SCHED_FLAG_RESET_ON_FORK;
    wanted.sched_runtime = TURN_NS;
    wanted.sched_nice = -boost;
    if (syscall(SYS_sched_setattr, 0, &wanted, 0) < 0 && boost)
        prompt_thread(0);
}

void prompt_give_way(void)
{
    if (getpriority(PRIO_PROCESS, gettid()) == 0)
        setpriority(PRIO_PROCESS, gettid(), GIVING_WAY_NICE);
}
