"""Times one inference engine for the Go driver: engines.py ENGINE THREADS. Times are in nanoseconds."""

import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter_ns
from typing import Any

import numpy as np
from timing import answer, free_threads, measure, spread_threads

Feed = dict[str, np.typing.NDArray[Any]]


def read_inputs(folder: str) -> Feed:
    return dict(np.load(f"{folder}/0/inputs.npz"))


class Engine:
    """A model in an engine."""

    run: Callable[[], object]

    def time(self, turn: float, pause: float) -> float:
        return measure(timeit.Timer(self.run), turn, pause, fewest=3)

    def release(self) -> None:
        del self.run


class OpenVINO(Engine):
    def __init__(self, precision: str, threads: int) -> None:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it would report each import
        import openvino

        self.core, self.precision, self.threads = openvino.Core(), precision, threads
        self.release_name = str(openvino.__version__).partition("-")[0]

    def version(self) -> str:
        return self.release_name

    def prepare(self, folder: str) -> bool:
        if self.precision == "bf16" and "BF16" not in self.core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            return False
        settings = {"INFERENCE_PRECISION_HINT": self.precision, "INFERENCE_NUM_THREADS": self.threads}
        feed = read_inputs(folder)
        try:
            request = self.core.compile_model(f"{folder}/model.onnx", "CPU", settings).create_infer_request()
            self.run = lambda: request.infer(feed, share_inputs=True, share_outputs=True)
            self.run()
        except RuntimeError:
            print(f"OpenVINO cannot run {folder}", file=sys.stderr)
            return False
        return True


class ONNXRuntime(Engine):
    def __init__(self, threads: int) -> None:
        import onnxruntime

        self.library, self.threads = onnxruntime, threads
        self.options = onnxruntime.SessionOptions()
        self.options.intra_op_num_threads = threads
        self.options.log_severity_level = 3

    def version(self) -> str:
        return str(self.library.__version__)

    def load(self, folder: str) -> Any:
        return self.library.InferenceSession(f"{folder}/model.onnx", self.options, ["CPUExecutionProvider"])

    def prepare(self, folder: str) -> bool:
        """Binds the inputs and outputs, so that little of Python is timed."""
        self.session, self.feed = self.load(folder), read_inputs(folder)
        binding = self.session.io_binding()
        for name, array in self.feed.items():
            binding.bind_cpu_input(name, array)
        for output in self.session.get_outputs():
            binding.bind_output(output.name)
        self.run = lambda: self.session.run_with_iobinding(binding)
        spread_threads(self.threads, lambda: self.time(0.01, 0))
        return True

    def release(self) -> None:
        del self.run, self.session
        free_threads()

    def first_result(self, folder: str) -> int:
        feed = read_inputs(folder)
        start = perf_counter_ns()
        session = self.load(folder)
        session.run(None, feed)
        return perf_counter_ns() - start

    def lengths(self, lengths: list[int]) -> float:
        """The mean time of a run on the first tokens of the inputs."""
        feeds = [{name: array[:, :length].copy() for name, array in self.feed.items()} for length in lengths]
        start = perf_counter_ns()
        for feed in feeds:
            self.session.run(None, feed)
        return (perf_counter_ns() - start) / len(feeds)

    def decode(self, prompt: list[int], count: int) -> list[int]:
        """Greedily."""
        past = {name: array[:, :, :0] for name, array in self.feed.items() if name.startswith("past")}
        tokens, seen = list(prompt), 0
        for _ in range(count):
            new = {
                "input_ids": np.array([tokens[seen:]]),
                "attention_mask": np.ones((1, len(tokens)), np.int64),
                "position_ids": np.arange(seen, len(tokens))[None],
            }
            logits, *present = self.session.run(None, new | past)
            past, seen = dict(zip(past, present, strict=True)), len(tokens)
            tokens.append(int(logits[0, -1].argmax()))
        return tokens

    def serve(self, callers: int, seconds: float) -> tuple[float, float]:
        """The time for each call, and the 99th percentile. A run does not hold Python's lock."""

        def call(_: int) -> list[int]:
            took, now = list[int](), perf_counter_ns()
            while not took or now - start < seconds * 1e9:
                self.session.run(None, self.feed)
                before, now = now, perf_counter_ns()
                took.append(now - before)
            return took

        free_threads()  # or every caller would inherit one core
        start = perf_counter_ns()
        with ThreadPoolExecutor(callers) as pool:
            took = sorted(ns for own in pool.map(call, range(callers)) for ns in own)
        return (perf_counter_ns() - start) / len(took), took[len(took) * 99 // 100]


def start_engine(name: str, threads: int) -> Engine:
    if name == "ONNX Runtime":
        return ONNXRuntime(threads)
    return OpenVINO("bf16" if name.endswith("bfloat16") else "f32", threads)


if __name__ == "__main__":
    answer(start_engine)
