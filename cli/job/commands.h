/* The commands that Drover shares with Slurm. */
#pragma once
#include "cli/job/common/options.h"

extern const struct slurm_command sbatch_command, srun_command, salloc_command, squeue_command,
    sinfo_command, scancel_command, scontrol_command, sacct_command, sshare_command, sprio_command,
    sacctmgr_command;
