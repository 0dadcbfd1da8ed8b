"""Keeps the constants of inline runs, so that the host sends each only once."""

from collections.abc import Iterable

from ._pb import backend_pb2 as pb
from ._tensors import span
from ._values import Array


class Constants:
    def __init__(self) -> None:
        self._copies: dict[int, Array] = {}

    def find(self, request: pb.RunRequest) -> dict[int, Array] | None:
        """Gives the copies that the request counts on, or None if one is missing."""
        found = {}
        for tensor in (tensor for step in request.steps for tensor in step.inputs if tensor.kept):
            copy = self._copies.get(tensor.constant)
            if copy is None or copy.size != tensor.size:
                return None
            found[tensor.constant] = copy
        return found

    def keep(self, header: pb.InlineHeader, buffer: Array) -> list[pb.Holding]:
        """Copies those that there is room for, and gives what to report."""
        metered, room, holdings = header.run.HasField("room"), header.run.room, []
        for wanted in header.keep:
            size = wanted.elements.size
            refused = metered and size > room and wanted.constant not in self._copies
            if not refused:
                self._copies[wanted.constant] = span(buffer, wanted.elements.offset, size).copy()
                room -= size
            holdings.append(pb.Holding(constant=wanted.constant, size=size, refused=refused))
        return holdings if metered else []

    def forget(self, constants: Iterable[int]) -> None:
        for constant in constants:
            self._copies.pop(constant, None)
