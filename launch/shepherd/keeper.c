#include "launch/shepherd/keeper.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "launch/binding.h"
#include "launch/shepherd/cgroup.h"
#include "launch/shepherd/deadline.h"
#include "launch/shepherd/procs.h"
#include "launch/shepherd/standby.h"
#include "launch/shepherd/task_script.h"
#include "proto/wire.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define TREE_PATIENCE_S 120 /* for srun to reach this node's relay */
#define RELAY_FLUSH_MS                                                                             \
    3000               /* for the relay of a step that was ended to pass on the last output        \
                        */
#define LINGER_MS 2000 /* for what the tasks of such a step leave behind to end by itself */

struct task {
    pid_t pid;      /* 0 before the start, -1 after the end */
    bool in_epilog; /* `pid` is then its epilog's */
    int wait_status;
};

struct keeper {
    struct task_context context;
    Pb__Outcome *outcome;
    int orders, relay, children; /* the first two are -1 once they have closed */
    struct strbuf outbox;        /* for the relay */
    struct task *tasks;
    size_t n_tasks, n_started, n_running;
    bool may_start, ending, whole_grace, has_children;
    uint64_t user_cpu_us, system_cpu_us; /* of the children that have ended */
    int64_t start_by_ms, time_limit_ms, grace_end_ms;
    int64_t kill_at_ms, give_up_ms, relay_deadline_ms;
};

static void tell_relay(struct keeper *keeper, const ProtobufCMessage *message)
{
    if (keeper->relay >= 0)
        wire_encode(&keeper->outbox, FRAME_NOTICE, 0, message);
}

PRINTF_LIKE(2, 3) static void tell_user(struct keeper *keeper, const char *format, ...)
{
    Pb__StepNotice notice = PB__STEP_NOTICE__INIT;
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *line = xasprintf(TASK_ERROR_PREFIX "%s", text);

    notice.text = line;
    if (keeper->context.step)
        tell_relay(keeper, &notice.base);
    else
        task_tell_batch(&keeper->context, line);
}

/* "*** JOB 12 ON n1 CANCELLED AT 2031-05-01T12:00:00 DUE TO TIME LIMIT ***", once for a step. */
static void announce_end(struct keeper *keeper, const char *notice)
{
    const Pb__ShepherdSetup *setup = keeper->context.setup;
    const Pb__StepLaunch *step = keeper->context.step;
    uint64_t job = setup->launch->attempt->job;
    int verb = (int)strcspn(notice, " ");
    time_t now = time(NULL);
    char stamp[32];

    if (!*notice || (step && step->node_index != 0))
        return;

    AUTO_FREE char *subject =
        step ? xasprintf("STEP %" PRIu64 ".%u", job, step->step) : xasprintf("JOB %" PRIu64, job);

    strftime(stamp, sizeof(stamp), "%FT%T", localtime(&now));
    tell_user(keeper, "*** %s ON %s %.*s AT %s%s ***", subject, setup->node, verb, notice, stamp,
              notice + verb);
}

static bool is_srun(const struct proc *proc)
{
    return streq(proc->name, "srun");
}

static void signal_all(struct keeper *keeper, int signal)
{
    AUTO_FREE struct proc *procs = NULL;
    size_t count = keeper->has_children ? procs_descendants(&procs) : 0;

    if (signal == SIGKILL && keeper->context.cgroup)
        cgroup_kill(keeper->context.cgroup);
    for (size_t i = 0; i < count; i++) {
        /* The step of an srun in the script gets the signal itself, and should get it once. */
        if (signal == SIGKILL || keeper->context.step || !is_srun(&procs[i]))
            procs_signal(&procs[i], signal);
    }
}

static bool an_srun_is_left(void)
{
    AUTO_FREE struct proc *procs = NULL;
    size_t count = procs_descendants(&procs);

    while (count && !is_srun(&procs[count - 1]))
        count--;
    return count > 0;
}

static bool tasks_are_done(const struct keeper *keeper)
{
    return !keeper->n_running && (keeper->n_started == keeper->n_tasks || keeper->ending);
}

static void begin_end(struct keeper *keeper, const struct keeper_order *order)
{
    int64_t grace_end_ms = deadline_after(clock_steady_ms(), order->grace_s);

    if (!keeper->ending && !tasks_are_done(keeper)) {
        keeper->outcome->timed_out = order->timed_out;
        announce_end(keeper, order->notice);
        signal_all(keeper, SIGCONT);
        signal_all(keeper, order->grace_s ? SIGTERM : SIGKILL);
        if (keeper->n_started < keeper->n_tasks)
            keeper->outcome->signal = SIGKILL;
    }
    keeper->ending = true;
    keeper->whole_grace = order->whole_grace;
    keeper->grace_end_ms = MIN(keeper->grace_end_ms, grace_end_ms);
    keeper->kill_at_ms = MIN(keeper->kill_at_ms, grace_end_ms);
}

static void fail(struct keeper *keeper, const struct error *err)
{
    step_record_fail(keeper->context.record, err);
    tell_user(keeper, "%s", keeper->context.record->failure);
    begin_end(keeper, &(struct keeper_order){ .kind = KEEPER_END });
}

static void task_ended(struct keeper *keeper, size_t task, int wait_status)
{
    Pb__TaskExit message = PB__TASK_EXIT__INIT;
    Pb__Outcome *outcome = keeper->outcome;

    keeper->tasks[task].pid = -1;
    message.rank = keeper->context.step ? keeper->context.step->ranks[task] : 0;
    message.exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
    message.signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    message.out_of_memory = message.signal == SIGKILL && keeper->context.cgroup &&
                            cgroup_oom_kills(keeper->context.cgroup);
    if (message.out_of_memory && !outcome->out_of_memory)
        tell_user(keeper,
                  "Detected an oom-kill event on %s: the %s outgrew its memory limit; ask "
                  "for more with --mem or --mem-per-cpu",
                  keeper->context.setup->node, keeper->context.step ? "step" : "job");
    outcome->out_of_memory |= message.out_of_memory;
    outcome->exit_code = MAX(outcome->exit_code, message.exit_code);
    outcome->signal = outcome->signal ? outcome->signal : message.signal;
    outcome->end_ms = clock_wall_ms();
    tell_relay(keeper, &message.base);
}

static void start_task(struct keeper *keeper, size_t task, const Pb__TaskStart *start,
                       const int *fds, size_t n_fds)
{
    pid_t pid = keeper->ending ? -1 : fork();
    struct error err;

    if (pid == 0)
        task_become(&keeper->context, task, start, fds, n_fds);
    if (pid < 0 && !keeper->ending) {
        error_set(&err, errno, "cannot start task %u: %m", start->rank);
        fail(keeper, &err);
    }
    keeper->n_started++;
    keeper->start_by_ms = DEADLINE_NEVER;
    if (pid < 0) {
        task_ended(keeper, task, W_EXITCODE(0, SIGKILL));
        return;
    }
    keeper->tasks[task].pid = pid;
    keeper->n_running++;
    keeper->has_children = true;
}

static void go(struct keeper *keeper)
{
    const Pb__StepLaunch *step = keeper->context.step;
    int64_t now_ms = clock_steady_ms();

    keeper->may_start = true;
    keeper->outcome->start_ms = clock_wall_ms();
    if (step) {
        keeper->start_by_ms = deadline_after(now_ms, TREE_PATIENCE_S);
        keeper->time_limit_ms =
            deadline_after(now_ms, step->time_limit_s ? step->time_limit_s : -1);
        return;
    }

    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    start_task(keeper, 0, &(Pb__TaskStart)PB__TASK_START__INIT, (int[]){ null, null, null }, 3);
}

static void lose_relay(struct keeper *keeper)
{
    struct error err;

    close_fd(&keeper->relay);
    strbuf_free(&keeper->outbox);
    if (!keeper->ending && !tasks_are_done(keeper)) {
        error_set(&err, EPIPE, "the step lost its connection with srun");
        fail(keeper, &err);
    }
}

static void take_order(struct keeper *keeper)
{
    struct keeper_order order;

    if (recv(keeper->orders, &order, sizeof(order), 0) != sizeof(order)) {
        close_fd(&keeper->orders);
        close_fd(&keeper->relay);
        order = (struct keeper_order){ .kind = KEEPER_END };
    }
    if (order.kind == KEEPER_GO) {
        go(keeper);
    } else if (order.kind == KEEPER_END) {
        begin_end(keeper, &order);
    } else if (order.kind == KEEPER_SIGNAL && order.signal == SIGKILL) {
        begin_end(keeper, &(struct keeper_order){ .kind = KEEPER_END, .notice = "CANCELLED" });
    } else if (order.kind == KEEPER_SIGNAL) {
        signal_all(keeper, order.signal);
    } else {
        for (size_t i = 0; i < keeper->n_tasks; i++) {
            if (keeper->tasks[i].pid > 0)
                kill(keeper->tasks[i].pid, order.signal);
        }
    }
}

static int take_task_start(struct keeper *keeper, const struct received *received,
                           struct error *err)
{
    AUTO_MESSAGE Pb__TaskStart *start = NULL;

    if (frame_unpack(&received->frame, &pb__task_start__descriptor, &start, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < keeper->n_tasks && received->n_fds > STDERR_FILENO; i++) {
        if (keeper->context.step->ranks[i] == start->rank && !keeper->tasks[i].pid) {
            start_task(keeper, i, start, received->fds, received->n_fds);
            return 0;
        }
    }
    return error_set(err, EPROTO, "the relay may not start task %u", start->rank);
}

static int take_task_signal(struct keeper *keeper, const struct frame *frame, struct error *err)
{
    AUTO_MESSAGE Pb__TaskSignal *message = NULL;

    if (frame_unpack(frame, &pb__task_signal__descriptor, &message, err) < 0)
        return error_result(err);
    signal_all(keeper, (int)message->signal);
    return 0;
}

static void read_relay(struct keeper *keeper)
{
    AUTO_RECEIVED struct received received = { 0 };
    struct error err;

    if (wire_receive(keeper->relay, &received, &err) < 0)
        lose_relay(keeper);
    else if ((frame_is(&received.frame, &pb__task_signal__descriptor)
                  ? take_task_signal(keeper, &received.frame, &err)
                  : take_task_start(keeper, &received, &err)) < 0)
        fail(keeper, &err);
}

/* Never waits: the relay is the user's process, and may be stopped. */
static void write_relay(struct keeper *keeper)
{
    struct strbuf *outbox = &keeper->outbox;
    ssize_t sent = send(keeper->relay, outbox->data, outbox->length, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent < 0 && errno != EAGAIN)
        strbuf_free(outbox);
    if (sent > 0) {
        memmove(outbox->data, outbox->data + sent, outbox->length - sent);
        strbuf_truncate(outbox, outbox->length - sent);
    }
}

static bool start_epilog(struct keeper *keeper, size_t index)
{
    const Pb__StepLaunch *step = keeper->context.step;
    struct task *task = &keeper->tasks[index];

    if (!step || !*step->program->task_epilog)
        return false;

    pid_t pid = fork();

    if (pid == 0)
        task_become_epilog(&keeper->context, index, task->pid);
    if (pid < 0)
        tell_user(keeper, "task %u: cannot start --task-epilog: %m", step->ranks[index]);
    task->pid = pid;
    task->in_epilog = pid > 0;
    return task->in_epilog;
}

static void judge_epilog(struct keeper *keeper, size_t index, int wait_status)
{
    const Pb__StepLaunch *step = keeper->context.step;

    if (WIFSIGNALED(wait_status))
        tell_user(keeper, "task %u: --task-epilog was killed; it may take %d s at most",
                  step->ranks[index], TASK_EPILOG_LIMIT_S);
    else if (wait_status)
        tell_user(keeper, "task %u: --task-epilog: %s failed, or could not be run",
                  step->ranks[index], step->program->task_epilog);
}

/* A task counts as running until its epilog has ended. */
static void take_end(struct keeper *keeper, size_t index, const struct proc_end *end)
{
    struct task *task = &keeper->tasks[index];

    if (task->in_epilog) {
        judge_epilog(keeper, index, end->status);
    } else {
        task->wait_status = end->status;
        keeper->outcome->peak_memory_kib += end->max_rss_kib;
        if (start_epilog(keeper, index))
            return;
    }
    keeper->n_running--;
    task_ended(keeper, index, task->wait_status);
    if (!tasks_are_done(keeper))
        return;
    keeper->context.record->ended_by_itself = !keeper->ending;
    keeper->kill_at_ms =
        MIN(keeper->kill_at_ms, clock_steady_ms() + (keeper->ending ? LINGER_MS : 0));
}

static void reap(struct keeper *keeper)
{
    struct proc_end end;
    int result;

    while ((result = procs_reap(keeper->children, &end)) > 0) {
        keeper->outcome->max_rss_kib = MAX(keeper->outcome->max_rss_kib, end.max_rss_kib);
        keeper->user_cpu_us += end.user_cpu_us;
        keeper->system_cpu_us += end.system_cpu_us;
        for (size_t i = 0; i < keeper->n_tasks; i++) {
            if (keeper->tasks[i].pid == end.pid)
                take_end(keeper, i, &end);
        }
    }
    keeper->has_children = result == 0;
}

static void enforce_limits(struct keeper *keeper, int64_t now_ms)
{
    struct error err;

    if (now_ms >= keeper->time_limit_ms) {
        keeper->time_limit_ms = DEADLINE_NEVER;
        begin_end(keeper,
                  &(struct keeper_order){ .kind = KEEPER_END,
                                          .grace_s = keeper->context.setup->launch->kill_wait_s,
                                          .timed_out = true,
                                          .notice = KEEPER_TIME_LIMIT_NOTICE });
    }
    if (now_ms >= keeper->start_by_ms) {
        keeper->start_by_ms = DEADLINE_NEVER;
        error_set(&err, ETIMEDOUT, "srun did not reach the node within %d s", TREE_PATIENCE_S);
        fail(keeper, &err);
    }
}

static void kill_when_due(struct keeper *keeper, int64_t now_ms)
{
    if (now_ms < keeper->kill_at_ms)
        return;
    /* An srun's step has the whole grace, but would not outlive it. */
    if (keeper->ending && now_ms < keeper->grace_end_ms &&
        (keeper->whole_grace || an_srun_is_left())) {
        keeper->kill_at_ms = MIN(keeper->grace_end_ms, now_ms + LINGER_MS);
        return;
    }
    signal_all(keeper, SIGKILL);
    keeper->kill_at_ms = now_ms + PROCS_KILL_AGAIN_MS;
    keeper->give_up_ms = MIN(keeper->give_up_ms, now_ms + PROCS_KILL_PATIENCE_MS);
}

/* Does what is due. Returns when more will be, or 0 once the step is over. */
static int64_t advance(struct keeper *keeper)
{
    int64_t now_ms = clock_steady_ms();

    enforce_limits(keeper, now_ms);

    int64_t next_ms = MIN(keeper->time_limit_ms, keeper->start_by_ms);

    if (keeper->has_children) {
        kill_when_due(keeper, now_ms);
        keeper->context.record->unkillable = now_ms >= keeper->give_up_ms;
        return keeper->context.record->unkillable ? 0 : MIN(next_ms, keeper->kill_at_ms);
    }
    if (!tasks_are_done(keeper))
        return next_ms;
    /* The relay also carries the output of other nodes, whose tasks may take the whole grace. */
    if (keeper->ending)
        keeper->relay_deadline_ms =
            MIN(keeper->relay_deadline_ms,
                MAX(keeper->n_started ? keeper->grace_end_ms : 0, now_ms) + RELAY_FLUSH_MS);
    if (keeper->relay < 0 || now_ms >= keeper->relay_deadline_ms)
        return 0;
    return MIN(next_ms, keeper->relay_deadline_ms);
}

static void wait_and_serve(struct keeper *keeper, int64_t deadline_ms)
{
    short relay_events = (short)((keeper->may_start || keeper->ending ? POLLIN : 0) |
                                 (keeper->outbox.length ? POLLOUT : 0));
    struct pollfd fds[] = {
        { .fd = keeper->children, .events = POLLIN },
        { .fd = keeper->orders, .events = POLLIN },
        { .fd = keeper->relay, .events = relay_events },
    };

    if (poll(fds, ARRAY_SIZE(fds), deadline_poll_timeout(deadline_ms)) <= 0)
        return;
    reap(keeper);
    if (fds[1].revents)
        take_order(keeper);
    if (keeper->relay >= 0 && fds[2].revents & POLLHUP)
        lose_relay(keeper);
    if (keeper->relay >= 0 && fds[2].revents & POLLIN)
        read_relay(keeper);
    if (keeper->relay >= 0 && keeper->outbox.length)
        write_relay(keeper);
}

static int make_cgroup(const struct task_context *context, struct error *err)
{
    const Pb__Topology *topology = context->setup->topology;
    const Pb__StepLaunch *step = context->step;
    struct cgroup_limits limits = { 0 };
    struct cpus cpus;

    if (step) {
        if (binding_cpus_of(topology, step->cores, step->n_cores, &cpus, err) < 0)
            return error_result(err);
        limits = (struct cgroup_limits){ topology->synthetic ? NULL : &cpus, step->memory_mib };
    }
    return cgroup_make_leaf(context->cgroup, &limits, err);
}

static void account(struct keeper *keeper)
{
    const char *cgroup = keeper->context.cgroup;
    Pb__Outcome *outcome = keeper->outcome;
    struct error ignored; /* the shepherd tries again, and reports it */

    outcome->user_cpu_ms = keeper->user_cpu_us / 1000;
    outcome->system_cpu_ms = keeper->system_cpu_us / 1000;
    if (cgroup) {
        struct cgroup_usage measured = cgroup_usage(cgroup);

        outcome->user_cpu_ms = measured.user_cpu_ms;
        outcome->system_cpu_ms = measured.system_cpu_ms;
        if (measured.peak_memory_kib)
            outcome->peak_memory_kib = measured.peak_memory_kib;
        outcome->out_of_memory = cgroup_oom_kills(cgroup) > 0;
        cgroup_remove(cgroup, &ignored);
    }
    outcome->peak_memory_kib = MAX(outcome->peak_memory_kib, outcome->max_rss_kib);
}

/* Another step's sockets must close when that step's processes do. */
static void close_inherited(const struct keeper_setup *setup)
{
    const struct sandbox *sandbox = setup->context.sandbox;
    const int kept[] = { setup->orders, setup->relay, setup->claim, sandbox->namespace,
                         sandbox->root };
    int last = STDERR_FILENO;

    for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
        last = MAX(last, kept[i]);
    closefrom(last + 1);
    for (int fd = STDERR_FILENO + 1; fd < last; fd++) {
        size_t i = 0;

        while (i < ARRAY_SIZE(kept) && kept[i] != fd)
            i++;
        if (i == ARRAY_SIZE(kept))
            close(fd);
    }
}

static void prepare(struct keeper *keeper)
{
    const struct task_context *context = &keeper->context;
    Pb__RelaySetup greeting = PB__RELAY_SETUP__INIT;
    struct error err;

    greeting.step = (Pb__StepLaunch *)context->step;
    greeting.user = context->setup->launch->user;
    greeting.node = context->setup->node;
    tell_relay(keeper, &greeting.base);
    keeper->tasks = xcalloc(keeper->n_tasks, sizeof(*keeper->tasks));
    if (keeper->children < 0) {
        error_set(&err, errno, "cannot watch the step's processes: %m");
        fail(keeper, &err);
    } else if (context->cgroup && make_cgroup(context, &err) < 0) {
        fail(keeper, &err);
    }
}

/* Returns whether it is fit for another script. */
static bool keep(const struct keeper_setup *setup, int children)
{
    struct keeper keeper = { .context = setup->context,
                             .outcome = &setup->context.record->outcome,
                             .orders = setup->orders,
                             .relay = setup->relay,
                             .children = children,
                             .n_tasks = setup->context.step ? setup->context.step->n_ranks : 1,
                             .start_by_ms = DEADLINE_NEVER,
                             .time_limit_ms = DEADLINE_NEVER,
                             .grace_end_ms = DEADLINE_NEVER,
                             .kill_at_ms = DEADLINE_NEVER,
                             .give_up_ms = DEADLINE_NEVER,
                             .relay_deadline_ms = DEADLINE_NEVER };

    prepare(&keeper);
    if (!setup->context.step)
        go(&keeper);
    for (int64_t deadline_ms; (deadline_ms = advance(&keeper));)
        wait_and_serve(&keeper, deadline_ms);
    account(&keeper);
    keeper.context.record->complete = true;
    free(keeper.tasks);
    return !keeper.context.step && keeper.orders >= 0 && children >= 0 && !keeper.has_children;
}

void keeper_run(const struct keeper_setup *setup)
{
    struct standby standby = { .setup = *setup, .sandbox = *setup->context.sandbox };

    prctl(PR_SET_NAME, "drover-keeper");
    close_inherited(setup);

    int children = procs_adopt_orphans();

    while (keep(&standby.setup, children) && standby_await(&standby))
        continue;
    _exit(EXIT_SUCCESS);
}
