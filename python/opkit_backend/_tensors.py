"""Converts dtypes and tensors to and from their messages."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from ._pb import backend_pb2 as pb
from ._values import Array, Layout, Meta

_DTYPES: dict[pb.DataType.ValueType, np.dtype[Any]] = {
    number: np.dtype(ml_dtypes.bfloat16 if number == pb.DATA_TYPE_BFLOAT16 else name.removeprefix("DATA_TYPE_").lower())
    for name, number in pb.DataType.items()
    if number != pb.DATA_TYPE_UNSPECIFIED
}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}


def encode_dtype(dtype: DTypeLike) -> pb.DataType.ValueType:
    if (number := _NUMBERS.get(np.dtype(dtype))) is None:
        raise TypeError(f"opkit has no dtype {np.dtype(dtype)}; want one of {', '.join(map(str, _NUMBERS))}")
    return number


def decode_dtype(number: pb.DataType.ValueType) -> np.dtype[Any]:
    if number not in _DTYPES:
        raise ValueError(f"{number} is not the number of a dtype")
    return _DTYPES[number]


def encode_layout(layout: Layout) -> pb.Layout.ValueType:
    return pb.Layout.ValueType(Layout(layout))


def encode_meta(meta: Meta) -> pb.Tensor:
    return pb.Tensor(
        dtype=encode_dtype(meta.dtype),
        layout=encode_layout(meta.layout),
        dims=meta.shape,
        unknown_rank=meta.shape is None,
        lod=[pb.Int64List(values=level) for level in meta.lod],
    )


def decode_meta(tensor: pb.Tensor) -> Meta | None:
    """Gives None for an optional input that is left out."""
    if tensor.dtype == pb.DATA_TYPE_UNSPECIFIED:
        return None
    shape = None if tensor.unknown_rank else tuple(tensor.dims)
    lod = tuple(tuple(level.values) for level in tensor.lod)
    return Meta(shape, decode_dtype(tensor.dtype), Layout(tensor.layout), lod)


def encode_literal(array: Array, layout: Layout = Layout.ANY) -> pb.Tensor:
    """Gives a message that carries the elements with it."""
    array = np.asarray(array)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    tensor = encode_meta(Meta(array.shape, array.dtype, layout))
    tensor.data = array.tobytes()
    return tensor


def decode_literal(tensor: pb.Tensor) -> Array:
    return np.frombuffer(tensor.data, decode_dtype(tensor.dtype)).reshape(tuple(tensor.dims))


def span(memory: Array, offset: int, size: int) -> Array:
    """Gives a view of some of memory's bytes."""
    if offset + size > memory.size:
        raise ValueError(f"{size} bytes at offset {offset} lie outside the {memory.size} bytes of memory")
    return memory[offset : offset + size]


@dataclass(frozen=True)
class Memory:
    """Where the elements of a run's tensors lie."""

    common: Array  # the arena, or an inline run's buffer
    kept: Mapping[int, Array]  # by constant

    def bytes_of(self, tensor: pb.Tensor) -> Array:
        return self.kept[tensor.constant] if tensor.kept else span(self.common, tensor.offset, tensor.size)


def view(tensor: pb.Tensor, memory: Memory, *, writeable: bool) -> Array | None:
    """Gives the tensor's elements where they lie, or None for an optional input that is left out."""
    if tensor.dtype == pb.DATA_TYPE_UNSPECIFIED:
        return None
    dtype, shape = decode_dtype(tensor.dtype), tuple(tensor.dims)
    if tensor.size == 0 and math.prod(shape) > 0:  # the op reads only the shape and dtype
        return np.broadcast_to(np.zeros((), dtype), shape)
    array = memory.bytes_of(tensor).view(dtype).reshape(shape)
    array.flags.writeable = writeable
    return array
