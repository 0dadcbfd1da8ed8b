"""Times MiniLM and ResNet-18 on opkit, ONNX Runtime and PyTorch, and prints Markdown tables.

It needs `make examples`, and the packages of requirements.txt.
"""

import argparse
import contextlib
import json
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
BIN = HERE.parents[1] / "bin"
QUIET = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}
QUIET |= {"ORT_DISABLE_TELEMETRY": "1"}
HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPKIT_DISABLE_FEATURES": "avx512f",
}
MINILM_BYTES = 90_868_376  # of its model.safetensors
BOUNDARY_PAIRS = 31
PLUGIN, LINKED, HELD = "opkit, plugin", "opkit, linked", "opkit, plugin, AVX2"


@dataclass(frozen=True)
class Work:
    model: str
    batch: int
    tokens: int = 0

    def __str__(self) -> str:
        if self.model == "resnet":
            return f"ResNet-18, batch {self.batch}"
        return f"MiniLM {self.batch}x{self.tokens}"

    def command(self, threads: int, seconds: float, *, linked: bool) -> list[str]:
        words = [str(BIN / "embed"), f"--tokens={self.tokens}"]
        if self.model == "resnet":
            words = [str(BIN / "classify")]
        words += ["--bench", "--json", f"--batch={self.batch}", f"--threads={threads}"]
        return [*words, f"--duration={seconds}s", f"--linked={linked}"]


WORKS = [Work("minilm", 1, 16), Work("minilm", 1, 128), Work("minilm", 8, 128), Work("resnet", 1)]

# Runs a piece of work for some seconds, and gives the median time in nanoseconds.
Timer = Callable[[Work, float], float]


def opkit(threads: int, environment: dict[str, str], *, linked: bool) -> Timer:
    def measure(work: Work, seconds: float) -> float:
        command = work.command(threads, seconds, linked=linked)
        result = json.loads(subprocess.check_output(command, env=os.environ | environment))
        if [how == "linked" for how in result["backends"].values()] != [linked]:
            sys.exit(f"{work} ran on {result['backends']}; want one backend, linked={linked}")
        return float(result["median_ns"])

    return measure


@contextlib.contextmanager
def peer(name: str, threads: int, environment: dict[str, str]) -> Iterator[Timer]:
    folder = BIN / "onnx"
    folder.mkdir(exist_ok=True)
    command = [sys.executable, str(HERE / "model_peer.py"), name, str(threads), str(folder)]
    env, pipe = os.environ | QUIET | environment, subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env) as process:

        def measure(work: Work, seconds: float) -> float:
            assert process.stdin and process.stdout
            request = [work.model, work.batch, work.tokens, seconds]
            print(json.dumps(request), file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"{name} failed on {work}"))

        yield measure


def has_avx512() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "avx512f" in info.read_text()


def start_timers(stack: contextlib.ExitStack, threads: int) -> dict[str, Timer]:
    timers = {
        PLUGIN: opkit(threads, {}, linked=False),
        LINKED: opkit(threads, {}, linked=True),
        "ONNX Runtime": stack.enter_context(peer("onnxruntime", threads, {})),
        "PyTorch": stack.enter_context(peer("torch", threads, {})),
    }
    if has_avx512():
        timers[HELD] = opkit(threads, HELD_TO_AVX2, linked=False)
        timers["PyTorch, AVX2"] = stack.enter_context(peer("torch", threads, HELD_TO_AVX2))
    for measure in timers.values():  # downloads and loading come before any timing
        for work in (WORKS[0], WORKS[-1]):
            measure(work, 0.001)
    return timers


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row("---", *["---:"] * (len(cells) - 1))


def boundary_cost(timers: dict[str, Timer], work: Work, seconds: float) -> str:
    """The median over pairs of turns, with the quartiles. It is smaller than the noise of one turn."""
    costs = []
    for pair in range(BOUNDARY_PAIRS):
        order = (PLUGIN, LINKED) if pair % 2 else (LINKED, PLUGIN)
        times = {name: timers[name](work, seconds) for name in order}
        costs.append(times[PLUGIN] / times[LINKED] - 1)
    low, middle, high = statistics.quantiles(costs)
    return f"{middle:+.1%} ({low:+.1%} to {high:+.1%})"


def print_times(work: Work, rounds: list[dict[str, float]], boundary: str) -> None:
    medians = {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}
    fastest = min(ns for name, ns in medians.items() if name not in (PLUGIN, LINKED, HELD))
    cells = [f"{ns / 1e6:.3g}" for ns in medians.values()]
    print_row(work, *cells, f"{medians[PLUGIN] / fastest:.2f}", boundary)


def tree_bytes(pid: int) -> int:
    """The proportional set size of a process and its descendants, so shared pages count once."""
    folder, total = Path(f"/proc/{pid}"), 0
    with contextlib.suppress(OSError, IndexError):  # it may end at any moment
        total = 1024 * int((folder / "smaps_rollup").read_text().split("\nPss:")[1].split()[0])
        for children in folder.glob("task/*/children"):
            total += sum(tree_bytes(int(child)) for child in children.read_text().split())
    return total


def peak_bytes(command: list[str]) -> int:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            # Pages that the plugin maps between the host's reading and its own are counted 1.5 times.
            peak = max(peak, min(tree_bytes(process.pid), tree_bytes(process.pid)))
            time.sleep(0.005)
    if process.returncode != 0:
        sys.exit(f"{command[0]} failed")
    return peak


def print_memory(threads: int) -> None:
    print_header("Peak memory, MB (times the weights)", PLUGIN, LINKED)
    for work in WORKS[:-1]:
        peaks = [peak_bytes(work.command(threads, 1, linked=linked)) for linked in (False, True)]
        print_row(work, *(f"{peak / 1e6:.0f} ({peak / MINILM_BYTES:.2f})" for peak in peaks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cpus = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    parser.add_argument("--threads", type=int, default=cpus)
    parser.add_argument("--rounds", type=int, default=7, help="turns that each library gets")
    parser.add_argument("--seconds", type=float, default=0.15, help="the length of a turn")
    args = parser.parse_args()

    with contextlib.ExitStack() as stack:
        timers = start_timers(stack, args.threads)
        peers = f"ONNX Runtime {version('onnxruntime')}, PyTorch {version('torch')}"
        print(f"{platform.machine()}, {args.threads} threads, {peers}.")
        if has_avx512():
            print("All use AVX-512 unless marked AVX2. ONNX Runtime has no setting that holds it to AVX2.")
        print_header("Time, ms", *timers, "Plugin / fastest peer", "Plugin against linked")
        for work in WORKS:
            rounds = [
                {name: measure(work, args.seconds) for name, measure in timers.items()} for _ in range(args.rounds)
            ]
            print_times(work, rounds, boundary_cost(timers, work, args.seconds))
    if sys.platform == "linux":
        print_memory(args.threads)


if __name__ == "__main__":
    main()
