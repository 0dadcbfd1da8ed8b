"""Runs the steps of a request, one at a time or as a compiled batch."""

import threading
import time
from collections.abc import Sequence

from . import _compiled, _errors
from ._kernels import Kernel
from ._pb import backend_pb2 as pb
from ._tensors import Memory
from ._values import DataError


def run(
    kernels: Sequence[Kernel],
    batches: _compiled.Cache,
    request: pb.RunRequest,
    memory: Memory,
    cancelled: threading.Event,
) -> pb.RunResponse:
    """Whatever a kernel raises, even SystemExit, fails only this request."""
    index, elapsed = 0, []
    try:
        for index, step in enumerate(request.steps):
            if (reason := kernels[step.kernel].reason_to_decline(step)) is not None:
                return _failure(pb.Failure.KIND_DECLINED, index, reason)
        if request.HasField("batch") and not (request.probe or cancelled.is_set()):
            index = 0
            if (response := _run_whole(kernels, batches, request, memory)) is not None:
                return response
        for index, step in enumerate([] if request.probe else request.steps):
            if cancelled.is_set():
                return _failure(pb.Failure.KIND_UNSPECIFIED, index, "the run was cancelled")
            start = time.perf_counter_ns()
            if not kernels[step.kernel].batch_only:
                kernels[step.kernel].compute(step, memory)
            elif (reason := _run_alone(batches, step, memory)) is not None:
                return _failure(pb.Failure.KIND_DECLINED, index, reason)
            elapsed.append(time.perf_counter_ns() - start)
    except DataError as error:
        return _failure(pb.Failure.KIND_UNSPECIFIED, index, str(error))
    except BaseException as error:
        return _failure(pb.Failure.KIND_PANICKED, index, _errors.summary(error), _errors.stack(error))
    return pb.RunResponse(elapsed_ns=elapsed if request.profile else None)


def _run_whole(
    kernels: Sequence[Kernel], batches: _compiled.Cache, request: pb.RunRequest, memory: Memory
) -> pb.RunResponse | None:
    """Gives None if the steps are to run one at a time."""
    with batches.use(request, memory) as compiled:
        if compiled.executable is None:
            needy = [index for index, step in enumerate(request.steps) if kernels[step.kernel].batch_only]
            if needy or request.pack:
                return _failure(pb.Failure.KIND_DECLINED, min(needy, default=0), compiled.refusal)
            return None
        start = time.perf_counter_ns()
        if not request.pack:
            compiled.run(request, memory)
        elapsed = [time.perf_counter_ns() - start] + [0] * (len(request.steps) - 1)
    return pb.RunResponse(elapsed_ns=elapsed if request.profile else None)


def _run_alone(batches: _compiled.Cache, step: pb.Step, memory: Memory) -> str | None:
    """Serves the checks that call a batch-only kernel like any other. Gives the reason if the compiler declines."""
    request = _compiled.alone(step)
    with batches.use(request, memory) as compiled:
        if compiled.executable is None:
            return compiled.refusal
        compiled.run(request, memory)
    return None


def _failure(kind: pb.Failure.Kind.ValueType, step: int, message: str, stack: str = "") -> pb.RunResponse:
    return pb.RunResponse(failure=pb.Failure(kind=kind, step=step, message=_errors.fit(message), stack=stack))
