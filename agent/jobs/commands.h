/* Gives every job sbatch, srun and the rest, whatever its image holds. */
#pragma once

struct error;

/* Fills SITE_JOB_BIN_DIR. Running jobs see each command replaced in one step. */
int commands_install(struct error *err);
