"""Compiles batches, and keeps the results until the host forgets them."""

import contextlib
import itertools
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias, cast

import numpy as np

from ._batches import Batch, DeclineError, Executable, Input, Step
from ._kernels import Kernel
from ._pb import backend_pb2 as pb
from ._tensors import Memory, decode_meta, view
from ._values import Array, Meta

Compiler: TypeAlias = Callable[[Batch], Executable]

_NO_VALUE = -1


class Compiled:
    """The compiler's answer to one batch."""

    def __init__(self, compiler: Compiler, kernels: Sequence[Kernel], request: pb.RunRequest, memory: Memory) -> None:
        # Where each value first stands in a request: its step, and its place among that step's inputs or outputs.
        self._places: dict[int, tuple[int, int]] = {}
        self.executable: Executable | None = None
        self.refusal = ""
        steps = tuple(self._describe(kernels, request))
        inputs = []
        for value, fixed in enumerate(request.batch.fixed):
            tensor = self._input(request, value)
            data = view(tensor, memory, writeable=False) if fixed else None
            inputs.append(Input(cast(Meta, decode_meta(tensor)), data, tensor.constant if fixed else 0))
        try:
            self.executable = compiler(Batch(tuple(inputs), steps, tuple(request.batch.outputs)))
        except DeclineError as reason:
            self.refusal = str(reason)
        else:
            if not all(callable(getattr(self.executable, name, None)) for name in ("run", "release")):
                raise TypeError(f"the compiler returned {self.executable!r}; want an object with run and release")

    def _describe(self, kernels: Sequence[Kernel], request: pb.RunRequest) -> Iterator[Step]:
        wired, made = iter(request.batch.reads), itertools.count(len(request.batch.fixed))
        for index, step in enumerate(request.steps):
            inputs = tuple(map(decode_meta, step.inputs))
            reads = [_NO_VALUE if meta is None else next(wired) for meta in inputs]
            writes = [next(made) for _ in step.outputs]
            for place, value in (*enumerate(reads), *enumerate(writes)):
                self._places.setdefault(value, (index, place))
            kernel = kernels[step.kernel]
            yield Step(
                op=kernel.op,
                function=kernel.run.function,
                attrs=kernel.run.attrs_of(step),
                inputs=inputs,
                outputs=tuple(cast(Meta, decode_meta(tensor)) for tensor in step.outputs),
                reads=tuple(None if value == _NO_VALUE else value for value in reads),
                writes=tuple(writes),
            )

    def _input(self, request: pb.RunRequest, value: int) -> pb.Tensor:
        step, place = self._places[value]
        return request.steps[step].inputs[place]

    def _output(self, request: pb.RunRequest, value: int) -> pb.Tensor:
        step, place = self._places[value]
        return request.steps[step].outputs[place]

    def run(self, request: pb.RunRequest, memory: Memory) -> None:
        assert self.executable is not None
        inputs = [view(self._input(request, v), memory, writeable=False) for v in range(len(request.batch.fixed))]
        outputs = [view(self._output(request, v), memory, writeable=True) for v in request.batch.outputs]
        with np.errstate(all="ignore"):  # NaN and infinity are ordinary results
            self.executable.run(cast(list[Array], inputs), cast(list[Array], outputs))

    def release(self) -> None:
        try:
            if self.executable is not None:
                self.executable.release()
        except Exception:  # there is no call to fail
            traceback.print_exc()


class _Entry:
    def __init__(self) -> None:
        self.compiling = threading.Lock()
        self.compiled: Compiled | None = None
        self.users = 0  # the runs, and the cache until the host forgets it


def _decline(_: Batch) -> Executable:
    raise DeclineError("the backend has no compiler")


class Cache:
    """Holds compiled batches by their ids."""

    def __init__(self, compiler: Compiler | None, kernels: Sequence[Kernel]) -> None:
        self._compiler, self._kernels = compiler or _decline, kernels
        self._lock = threading.Lock()
        self._entries: dict[int, _Entry] = {}

    @contextlib.contextmanager
    def use(self, request: pb.RunRequest, memory: Memory) -> Iterator[Compiled]:
        """Compiles the request's batch if need be, and keeps it from being released meanwhile."""
        with self._lock:
            if (entry := self._entries.get(request.batch.id)) is None:
                entry = _Entry()
                if request.batch.id != 0:
                    self._entries[request.batch.id], entry.users = entry, 1
            entry.users += 1
        try:
            with entry.compiling:
                if entry.compiled is None:
                    entry.compiled = Compiled(self._compiler, self._kernels, request, memory)
            yield entry.compiled
        finally:
            self._leave(entry)

    def forget(self, ids: Iterable[int] | None = None) -> None:
        """With no ids, forgets every batch."""
        with self._lock:
            dropped = [self._entries.pop(each, None) for each in (list(self._entries) if ids is None else ids)]
        for entry in filter(None, dropped):
            self._leave(entry)

    def _leave(self, entry: _Entry) -> None:
        with self._lock:
            entry.users -= 1
            last = entry.users == 0
        if last and entry.compiled is not None:
            entry.compiled.release()


def alone(step: pb.Step) -> pb.RunRequest:
    """Gives the batch of a single step, in which every input is a value of its own."""
    batch = pb.Batch()
    for tensor in step.inputs:
        if tensor.dtype == pb.DATA_TYPE_UNSPECIFIED:
            continue
        if tensor.size == 0 and all(tensor.dims):
            batch.reads.append(_NO_VALUE)
        else:
            batch.reads.append(len(batch.fixed))
            batch.fixed.append(tensor.constant != 0)
    batch.outputs.extend(range(len(batch.fixed), len(batch.fixed) + len(step.outputs)))
    return pb.RunRequest(steps=[step], batch=batch)
