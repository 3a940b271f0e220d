#include "agent/jobs/commands.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/site.h"
#include "base/spawn.h"
#include "base/strbuf.h"
#include "base/units.h"
#include "base/xalloc.h"

#define PROGRAM "drover-job"
#define MAX_PROGRAM_SIZE (256 * MIB)

static const char *const names[] = {
    "drover", "sacct",    "sacctmgr", "salloc", "sbatch", "scancel",
    "sinfo",  "scontrol", "sprio",    "squeue", "srun",   "sshare",
};

int commands_install(struct error *err)
{
    AUTO_FREE char *source = spawn_sibling(PROGRAM);
    AUTO_STRBUF struct strbuf program = { 0 };

    /* A copy, since jobs do not see the agent's own root. */
    if (fs_make_dirs(SITE_JOB_BIN_DIR, 0755, err) < 0 ||
        fs_read(source, MAX_PROGRAM_SIZE, &program, err) < 0 ||
        fs_replace(SITE_JOB_BIN_DIR "/" PROGRAM, program.data, program.length, 0755, false, err) <
            0)
        return error_prefix(err, "jobs will not find sbatch and srun");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        AUTO_FREE char *path = xasprintf(SITE_JOB_BIN_DIR "/%s", names[i]);

        if (symlink(PROGRAM, path) < 0 && errno != EEXIST)
            return error_set(err, errno, "cannot make %s: %m", path);
    }
    return 0;
}
