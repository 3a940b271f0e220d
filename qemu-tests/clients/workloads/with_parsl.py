"""Python apps, on a block of two nodes whose workers Parsl starts with srun."""
import os
import time

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def square(number):
    import os
    import time

    time.sleep(0.1)
    return number * number, os.environ["SLURMD_NODENAME"]


if __name__ == "__main__":
    provider = SlurmProvider(
        partition="main",
        nodes_per_block=2,
        mem_per_node=1,
        walltime="00:10:00",
        launcher=SrunLauncher(),
        max_blocks=1,
    )
    executor = HighThroughputExecutor(
        address=os.environ["HEAD_ADDRESS"], max_workers_per_node=1, provider=provider
    )
    with parsl.load(parsl.Config(executors=[executor])):
        while len(executor.connected_managers()) < 2:
            time.sleep(0.2)
        results = [future.result() for future in [square(number) for number in range(100)]]
        print("sum", sum(value for value, _ in results))
        print("nodes", *sorted({node for _, node in results}))
        print("block", *(status.state.name for status in provider.status(list(provider.resources))))
