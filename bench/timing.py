"""What the peers' scripts share: the way to time a call, and to answer the Go driver."""

import contextlib
import json
import os
import statistics
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))


def measure(timer: timeit.Timer, turn: float, pause: float, fewest: int) -> float:
    """Returns a call's median nanoseconds, by the method of the Go side."""
    batch, samples = 1, list[float]()
    start = time.perf_counter()
    while not pause and time.perf_counter() - start < turn / 10:
        if timer.timeit(batch) < 50e-6:
            batch *= 2
    start = time.perf_counter()
    while len(samples) < fewest or time.perf_counter() - start < turn:
        if pause:
            time.sleep(pause)
        samples.append(timer.timeit(batch) / batch)
    return statistics.median(samples) * 1e9


def thread_times() -> dict[int, int]:
    """Returns the nanoseconds for which each thread of this process has run."""
    times = {}
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # it has just ended
            times[int(thread.name)] = int((thread / "schedstat").read_text().split()[0])
    return times


def spread_threads(threads: int, work: Callable[[], object]) -> None:
    """Gives each thread that does the work a core, as opkit's plugin does.

    Threads that are resumed together can otherwise share one core for a whole turn.
    """
    if len(CORES) != threads:
        return
    before = thread_times()
    work()
    used = {thread: ns - before.get(thread, 0) for thread, ns in thread_times().items()}
    del used[os.getpid()]
    busiest = sorted(used, key=used.__getitem__, reverse=True)
    for thread, core in zip([os.getpid(), *busiest], CORES, strict=False):
        os.sched_setaffinity(thread, [core])


def free_threads() -> None:
    """Undoes spread_threads."""
    for thread in thread_times():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, CORES)


def answer(start: Callable[[str, int], object]) -> None:
    """Starts the library that the command line names. Each request, a line of JSON, calls one of its methods."""
    # Whatever a library prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    peer = start(sys.argv[1], int(sys.argv[2]))
    for line in sys.stdin:
        request = json.loads(line)
        reply = getattr(peer, request.pop("do"))(**request)
        print(json.dumps(reply), file=replies, flush=True)
