#include "launch/shepherd/sandbox_reuse.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/xalloc.h"
#include "launch/spool.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#define LIFE_MS 2000

/* All of the set-up but what is known to leave no mark on a sandbox, so new fields count. */
static void describe_purpose(const Pb__ShepherdSetup *setup, struct strbuf *out)
{
    static const Pb__JobLaunch blank = PB__JOB_LAUNCH__INIT;
    Pb__ShepherdSetup general = *setup;
    Pb__JobLaunch launch = *setup->launch;

    general.topology = NULL;
    general.launch = &launch;
    launch.attempt = NULL;
    launch.batch = NULL;
    launch.warning = NULL;
    launch.name = blank.name;
    launch.job_env = blank.job_env;
    launch.ticket = blank.ticket;
    launch.array_job = launch.array_task = 0;
    launch.n_cores = launch.memory_mib = 0;
    launch.start_time = launch.time_limit_s = 0;
    message_pack(&general.base, out);
}

static uint64_t count_free_files(int fd)
{
    struct statfs st;

    return fstatfs(fd, &st) == 0 ? st.f_ffree : 0;
}

void reusable_drop(struct reusable *reusable)
{
    if (reusable->purpose.length)
        close_fd(&reusable->own);
    if (reusable->is_kept) {
        close(reusable->kept.namespace);
        close(reusable->kept.root);
    }
    strbuf_free(&reusable->purpose);
    free(reusable->marker);
    *reusable = (struct reusable){ 0 };
}

/* The script is made anew, since its user could change the last. */
static bool refurnish(struct reusable *reusable, const Pb__JobLaunch *launch, const char *marker)
{
    const ProtobufCBinaryData *script = &launch->batch->script;
    const char *name = basename(SANDBOX_SCRIPT);
    const int own = reusable->own;

    if (renameat(own, basename(reusable->marker), own, basename(marker)) < 0 ||
        unlinkat(own, name, 0) < 0)
        return false;

    AUTO_CLOSE int fd = openat(own, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);

    return fd >= 0 && fs_write_all(fd, script->data, script->len) == 0 &&
           fchown(fd, launch->user->uid, launch->user->gid) == 0;
}

static bool serves(const struct reusable *reusable, const struct strbuf *purpose)
{
    return reusable->is_kept && clock_steady_ms() < reusable->until_ms &&
           purpose->length == reusable->purpose.length &&
           memcmp(purpose->data, reusable->purpose.data, purpose->length) == 0;
}

static void note_new(struct reusable *reusable, const struct sandbox *sandbox,
                     struct strbuf *purpose)
{
    struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

    reusable->own = (int)syscall(SYS_openat2, sandbox->root, JOB_DIR, &how, sizeof(how));
    reusable->free_files = count_free_files(reusable->own);
    reusable->until_ms = clock_steady_ms() + LIFE_MS;
    reusable->purpose = *purpose;
    *purpose = (struct strbuf){ 0 };
}

int reusable_make(struct reusable *reusable, const Pb__ShepherdSetup *setup, const char *folder,
                  struct sandbox *sandbox, struct error *err)
{
    AUTO_STRBUF struct strbuf purpose = { 0 };
    AUTO_FREE char *marker = sandbox_marker(setup);

    describe_purpose(setup, &purpose);
    if (setup->launch->batch && serves(reusable, &purpose) &&
        refurnish(reusable, setup->launch, marker)) {
        *sandbox = reusable->kept;
        reusable->is_kept = false;
    } else {
        reusable_drop(reusable);

        int result = sandbox_make(setup, folder, sandbox, err);

        /* Root can change the mounts, and what is on a scratch disk is the job's alone. */
        if (result < 0 || !setup->launch->batch || setup->launch->user->uid == 0 ||
            fs_exists(spool_path(folder, SPOOL_SCRATCH).text))
            return result;
        note_new(reusable, sandbox, &purpose);
    }
    free(reusable->marker);
    reusable->marker = take_ptr(&marker);
    return 0;
}

void reusable_offer(struct reusable *reusable, struct sandbox *sandbox)
{
    /* A job can add files to /tmp and /dev/shm, but remove none of those that it found. */
    if (!reusable->free_files || clock_steady_ms() >= reusable->until_ms ||
        count_free_files(reusable->own) != reusable->free_files) {
        reusable_drop(reusable);
        return;
    }
    reusable->kept = (struct sandbox){ take_fd(&sandbox->namespace), take_fd(&sandbox->root) };
    reusable->is_kept = true;
}
