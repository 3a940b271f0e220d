"""An array, a job with a task on each of two nodes, and a job that checkpoints and is requeued."""
import os
import pathlib
import subprocess
import time

import submitit


class Resumable(submitit.helpers.Checkpointable):
    def __init__(self):
        self.starts = 0

    def __call__(self):
        self.starts += 1
        if self.starts == 1:
            pathlib.Path("first-start").touch()
            time.sleep(600)
        return self.starts


def where():
    job = submitit.JobEnvironment()
    return f"{job.global_rank}@{os.environ['SLURMD_NODENAME']}"


def executor(**settings):
    made = submitit.AutoExecutor(folder="submitit/%j", cluster="slurm")
    made.update_parameters(timeout_min=10, mem_gb=0.5, slurm_partition="main", **settings)
    return made


squares = executor(slurm_array_parallelism=2).map_array(pow, range(5), [2] * 5)
print("squares", *(job.result() for job in squares))
print("tasks", *executor(nodes=2, tasks_per_node=1).submit(where).results())

resumable = executor().submit(Resumable())
while not pathlib.Path("first-start").exists():
    time.sleep(0.1)
subprocess.run(["scancel", resumable.job_id, "--signal", "USR2"], check=True)
print("starts", resumable.result())
print("state", squares[0].get_info(mode="force")["State"])
