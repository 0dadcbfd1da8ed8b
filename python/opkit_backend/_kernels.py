"""Runs the steps of a request on a backend's kernels."""

import inspect
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from . import _attributes, _errors
from ._pb import backend_pb2 as pb
from ._tensors import Memory, decode_meta, view
from ._values import DataError

Decline: TypeAlias = Callable[..., str | None]


class Function:
    """An author's function, which takes the attributes that it names as keyword-only parameters."""

    def __init__(self, function: Callable[..., object]) -> None:
        parameters = inspect.signature(function).parameters.values()
        self.function = function
        self.attrs = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        self.any_attrs = any(p.kind is p.VAR_KEYWORD for p in parameters)

    def __call__(self, tensors: Sequence[object], step: pb.Step) -> Any:
        named = (attribute for attribute in step.attrs if self.any_attrs or attribute.name in self.attrs)
        return self.function(*tensors, **_attributes.decode_all(named))


@dataclass(frozen=True)
class Kernel:
    run: Function
    decline: Function | None

    def reason_to_decline(self, step: pb.Step) -> str | None:
        if self.decline is None:
            return None
        reason = self.decline([decode_meta(tensor) for tensor in (*step.inputs, *step.outputs)], step)
        if not isinstance(reason, str | None):
            raise TypeError(f"the decline function returned {reason!r}; want a reason, or None to take the call")
        return reason

    def compute(self, step: pb.Step, memory: Memory) -> None:
        inputs = [view(tensor, memory, writeable=False) for tensor in step.inputs]
        outputs = [view(tensor, memory, writeable=True) for tensor in step.outputs]
        with np.errstate(all="ignore"):  # NaN and infinity are ordinary results
            result = self.run(inputs + outputs, step)
        if result is not None and not any(result is output for output in outputs):
            raise TypeError("the kernel returned a result; want it written to the output, as in out[...] = result")


def run(
    kernels: Sequence[Kernel], request: pb.RunRequest, memory: Memory, cancelled: threading.Event
) -> pb.RunResponse:
    """Runs the steps in order. Whatever a kernel raises, even SystemExit, fails only this request."""
    index, elapsed = 0, []
    try:
        for index, step in enumerate(request.steps):
            if (reason := kernels[step.kernel].reason_to_decline(step)) is not None:
                return _failure(pb.Failure.KIND_DECLINED, index, reason)
        for index, step in enumerate([] if request.probe else request.steps):
            if cancelled.is_set():
                return _failure(pb.Failure.KIND_UNSPECIFIED, index, "the run was cancelled")
            start = time.perf_counter_ns()
            kernels[step.kernel].compute(step, memory)
            elapsed.append(time.perf_counter_ns() - start)
    except DataError as error:
        return _failure(pb.Failure.KIND_UNSPECIFIED, index, str(error))
    except BaseException as error:
        return _failure(pb.Failure.KIND_PANICKED, index, _errors.summary(error), _errors.stack(error))
    return pb.RunResponse(elapsed_ns=elapsed if request.profile else None)


def _failure(kind: pb.Failure.Kind.ValueType, step: int, message: str, stack: str = "") -> pb.RunResponse:
    return pb.RunResponse(failure=pb.Failure(kind=kind, step=step, message=_errors.fit(message), stack=stack))
