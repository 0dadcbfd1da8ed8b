"""The backend's end of the protocol."""

import contextlib
import mmap
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence

import grpc
import numpy as np

from . import _compiled, _kernels, _ops, _runs
from ._constants import Constants
from ._pb import backend_pb2 as pb
from ._pb import backend_pb2_grpc as pb_grpc
from ._plugin import inherited
from ._tensors import Memory, span
from ._values import Array

_CHUNK_SIZE = 1 << 20
_CANCEL_POLL_SECONDS = 0.05


class Service(pb_grpc.BackendServiceServicer):
    def __init__(
        self,
        description: pb.DescribeResponse,
        kernels: Sequence[_kernels.Kernel],
        ops: Mapping[str, _ops.InferMeta],
        batches: _compiled.Cache,
    ) -> None:
        self._description, self._kernels, self._ops, self._batches = description, kernels, ops, batches
        self._arena: Array | None = None
        self._constants = Constants()
        self._seats = threading.Semaphore()
        self._running: dict[int, threading.Event] = {}

    def Describe(self, request: pb.DescribeRequest, context: grpc.ServicerContext) -> pb.DescribeResponse:
        return self._description

    def Start(self, request: pb.StartRequest, context: grpc.ServicerContext) -> pb.StartResponse:
        self._seats = threading.Semaphore(max(request.threads, 1))
        self._constants = Constants()  # under a debugger one host follows another, and numbers its constants afresh
        self._batches.forget()
        reason = "a Python backend has only the shared and inline levels, and the host offers neither"
        for level in request.levels:
            if level == pb.LEVEL_SHARED:
                try:
                    self._arena = _map_arena()
                except (OSError, ValueError) as error:
                    reason = f"cannot map the arena: {error}"
                    continue
            if level in (pb.LEVEL_SHARED, pb.LEVEL_INLINE):
                return pb.StartResponse(level=level, keeps_constants=True, min_work_level=pb.LEVEL_SHARED)
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, reason)

    def Run(self, request: pb.RunRequest, context: grpc.ServicerContext) -> pb.RunResponse:
        if self._arena is None:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "the backend has not started at the shared level")
        with self._cancellable(request) as cancelled:
            return self._run(request, Memory(self._arena, {}), cancelled)

    def RunInline(
        self, request_iterator: Iterator[pb.RunInlineRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.RunInlineResponse]:
        first = next(request_iterator, pb.RunInlineRequest())
        if not first.HasField("header"):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "an inline run must start with its header")
        header = first.header
        buffer, received = np.zeros(header.buffer_size, np.uint8), 0
        for part in request_iterator:
            data = np.frombuffer(part.chunk.data, np.uint8)
            span(buffer, part.chunk.offset, data.size)[:] = data
            received += data.size
        if received < header.upload_size:
            reason = f"the upload ended after {received} of {header.upload_size} bytes"
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, reason)
        if (kept := self._constants.find(header.run)) is None:
            failure = pb.Failure(kind=pb.Failure.KIND_NOT_KEPT, message="the backend has not kept a constant")
            yield pb.RunInlineResponse(result=pb.RunResponse(failure=failure))
            return
        holdings = self._constants.keep(header, buffer)
        with self._cancellable(header.run) as cancelled:
            result = self._run(header.run, Memory(buffer, kept), cancelled)
            for chunk in _chunks(buffer, [] if result.HasField("failure") else header.results):
                if cancelled.is_set():
                    result.failure.message = "the run was cancelled"
                    break
                yield pb.RunInlineResponse(chunk=chunk)
        result.holdings.extend(holdings)
        yield pb.RunInlineResponse(result=result)

    @contextlib.contextmanager
    def _cancellable(self, request: pb.RunRequest) -> Iterator[threading.Event]:
        cancelled = self._running[request.id] = threading.Event()
        try:
            yield cancelled
        finally:
            self._running.pop(request.id, None)

    def _run(self, request: pb.RunRequest, memory: Memory, cancelled: threading.Event) -> pb.RunResponse:
        seats, seated = self._seats, False
        # A probe runs no kernel, and nor does a run that is cancelled while it waits.
        while not (seated or request.probe or cancelled.is_set()):
            seated = seats.acquire(timeout=_CANCEL_POLL_SECONDS)
        try:
            return _runs.run(self._kernels, self._batches, request, memory, cancelled)
        finally:
            if seated:
                seats.release()

    def Infer(self, request: pb.InferRequest, context: grpc.ServicerContext) -> pb.InferResponse:
        if request.op not in self._ops:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"the backend defines no op {request.op!r}")
        return _ops.infer(self._ops[request.op], request)

    def Cancel(self, request: pb.CancelRequest, context: grpc.ServicerContext) -> pb.CancelResponse:
        if cancelled := self._running.get(request.id):
            cancelled.set()
        return pb.CancelResponse()

    def Forget(self, request: pb.ForgetRequest, context: grpc.ServicerContext) -> pb.ForgetResponse:
        self._constants.forget(request.constants)
        self._batches.forget(request.constants)
        return pb.ForgetResponse()


def _chunks(buffer: Array, spans: Iterable[pb.Span]) -> Iterator[pb.Chunk]:
    for wanted in spans:
        data = span(buffer, wanted.offset, wanted.size)
        for at in range(0, data.size, _CHUNK_SIZE):
            yield pb.Chunk(offset=wanted.offset + at, data=data[at : at + _CHUNK_SIZE].tobytes())


def _map_arena() -> Array:
    descriptor = inherited("ARENA")
    if descriptor is None:
        raise OSError("OPKIT_FD_ARENA names no inherited file")
    return np.frombuffer(mmap.mmap(descriptor, os.fstat(descriptor).st_size), np.uint8)
