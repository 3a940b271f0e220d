/*
 * The resource limits that tasks take from sbatch or srun, so that `ulimit -s unlimited` before
 * either holds on the nodes. As in Slurm, they travel as SLURM_RLIMIT_* in the environment.
 */
#pragma once

struct strlist;

/* Records the caller's own. */
void ulimits_export(struct strlist *env);

/* Gives the caller those in `env`, as far as its hard limits allow, and takes them out. */
void ulimits_apply(struct strlist *env);
