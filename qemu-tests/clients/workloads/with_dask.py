"""A sum, on workers that dask-jobqueue starts as jobs and cancels again."""
import os

from dask.distributed import Client
from dask_jobqueue import SLURMCluster


def node():
    return os.environ["SLURMD_NODENAME"]


if __name__ == "__main__":
    with SLURMCluster(
        queue="main",
        cores=4,
        processes=1,
        memory="1GB",
        walltime="00:10:00",
        log_directory="dask-logs",
        scheduler_options={"host": os.environ["HEAD_ADDRESS"], "dashboard_address": None},
    ) as cluster, Client(cluster) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2, timeout=150)
        print("sum", client.submit(sum, client.map(pow, range(100), [2] * 100)).result())
        print("nodes", *sorted(client.run(node).values()))
