"""One rank of the Gloo side of main.go: RANK FOLDER BYTES:TRIPS..."""

import json
import os
import statistics
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist


def one_way_ns(rank: int, size: int, trips: int) -> float:
    """Return half of the median round trip, after one to warm up."""
    tensor = torch.ones(size, dtype=torch.uint8)
    times = []
    for _ in range(1 + trips):
        start = time.perf_counter_ns()
        if rank == 0:
            dist.send(tensor, 1)
            dist.recv(tensor, 1)
        else:
            dist.recv(tensor, 0)
            dist.send(tensor, 0)
        times.append((time.perf_counter_ns() - start) / 2)
    return statistics.median(times[1:])


def main() -> None:
    """Meet the other rank through a file, and print the times as JSON."""
    rank = int(sys.argv[1])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group(
        "gloo",
        init_method=Path(sys.argv[2], "store").as_uri(),
        rank=rank,
        world_size=2,
        timeout=timedelta(seconds=60),
    )
    loads = [load.split(":") for load in sys.argv[3:]]
    times = [one_way_ns(rank, int(size), int(trips)) for size, trips in loads]
    dist.destroy_process_group()
    print(json.dumps(times))


if __name__ == "__main__":
    main()
