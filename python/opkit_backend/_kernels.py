"""Calls the functions that an author has registered as kernels."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from . import _attributes
from ._pb import backend_pb2 as pb
from ._tensors import Memory, decode_meta, view

Decline: TypeAlias = Callable[..., str | None]


class Function:
    """An author's function, which takes the attributes that it names as keyword-only parameters."""

    def __init__(self, function: Callable[..., object]) -> None:
        parameters = inspect.signature(function).parameters.values()
        self.function = function
        self.attrs = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        self.any_attrs = any(p.kind is p.VAR_KEYWORD for p in parameters)

    def attrs_of(self, step: pb.Step) -> dict[str, Any]:
        named = (attribute for attribute in step.attrs if self.any_attrs or attribute.name in self.attrs)
        return _attributes.decode_all(named)

    def __call__(self, tensors: Sequence[object], step: pb.Step) -> Any:
        return self.function(*tensors, **self.attrs_of(step))


@dataclass(frozen=True)
class Kernel:
    op: str
    run: Function
    decline: Function | None
    batch_only: bool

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
