"""The backend's end of the protocol."""

import mmap
import os
import threading
from collections.abc import Iterator, Mapping, Sequence

import grpc
import numpy as np

from . import _kernels, _ops
from ._pb import backend_pb2 as pb
from ._pb import backend_pb2_grpc as pb_grpc
from ._plugin import inherited
from ._tensors import span
from ._values import Array

_CHUNK_SIZE = 1 << 20
_CANCEL_POLL_SECONDS = 0.05


class Service(pb_grpc.BackendServiceServicer):
    def __init__(
        self, description: pb.DescribeResponse, kernels: Sequence[_kernels.Kernel], ops: Mapping[str, _ops.InferMeta]
    ) -> None:
        self._description, self._kernels, self._ops = description, kernels, ops
        self._arena: Array | None = None
        self._seats = threading.Semaphore()
        self._running: dict[int, threading.Event] = {}

    def Describe(self, request: pb.DescribeRequest, context: grpc.ServicerContext) -> pb.DescribeResponse:
        return self._description

    def Start(self, request: pb.StartRequest, context: grpc.ServicerContext) -> pb.StartResponse:
        self._seats = threading.Semaphore(max(request.threads, 1))
        reason = "a Python backend has only the shared and inline levels, and the host offers neither"
        for level in request.levels:
            if level == pb.LEVEL_SHARED:
                try:
                    self._arena = _map_arena()
                except (OSError, ValueError) as error:
                    reason = f"cannot map the arena: {error}"
                    continue
            if level in (pb.LEVEL_SHARED, pb.LEVEL_INLINE):
                return pb.StartResponse(level=level)
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, reason)

    def Run(self, request: pb.RunRequest, context: grpc.ServicerContext) -> pb.RunResponse:
        if self._arena is None:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "the backend has not started at the shared level")
        return self._run(request, self._arena)

    def RunInline(
        self, request_iterator: Iterator[pb.RunInlineRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.RunInlineResponse]:
        first = next(request_iterator, pb.RunInlineRequest())
        if not first.HasField("header"):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "an inline run must start with its header")
        header = first.header
        buffer = np.zeros(header.buffer_size, np.uint8)
        for part in request_iterator:
            data = np.frombuffer(part.chunk.data, np.uint8)
            span(buffer, part.chunk.offset, data.size)[:] = data
        result = self._run(header.run, buffer)
        for wanted in [] if result.HasField("failure") else header.results:
            data = span(buffer, wanted.offset, wanted.size)
            for at in range(0, data.size, _CHUNK_SIZE):
                chunk = pb.Chunk(offset=wanted.offset + at, data=data[at : at + _CHUNK_SIZE].tobytes())
                yield pb.RunInlineResponse(chunk=chunk)
        yield pb.RunInlineResponse(result=result)

    def _run(self, request: pb.RunRequest, memory: Array) -> pb.RunResponse:
        cancelled = self._running[request.id] = threading.Event()
        seats, seated = self._seats, False
        # A probe runs no kernel, and nor does a run that is cancelled while it waits.
        while not (seated or request.probe or cancelled.is_set()):
            seated = seats.acquire(timeout=_CANCEL_POLL_SECONDS)
        try:
            return _kernels.run(self._kernels, request, memory, cancelled)
        finally:
            self._running.pop(request.id, None)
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
        return pb.ForgetResponse()  # nothing is kept of constants


def _map_arena() -> Array:
    descriptor = inherited("ARENA")
    if descriptor is None:
        raise OSError("OPKIT_FD_ARENA names no inherited file")
    return np.frombuffer(mmap.mmap(descriptor, os.fstat(descriptor).st_size), np.uint8)
