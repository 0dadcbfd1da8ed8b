"""The values and errors that a backend's functions take and give."""

import enum
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class Layout(enum.IntEnum):
    """A label that says what a tensor's axes mean. The numbers are the protocol's."""

    ANY = 0
    NHWC = 1
    NCHW = 2
    NCDHW = 3
    NDHWC = 4


@dataclass(frozen=True)
class Meta:
    """A tensor without its elements. While a graph is being built a dim may be -1, and shape None."""

    shape: tuple[int, ...] | None
    dtype: np.dtype[Any]
    layout: Layout = Layout.NCHW
    lod: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True)
class Scalar:
    """One exact value. If it came from a tensor, it is not to be relied on while a graph is being built."""

    value: np.generic
    from_tensor: bool = False


@dataclass(frozen=True)
class IntArray:
    """Integers such as a shape. from_tensor is as in Scalar, but their number can be relied on."""

    values: tuple[int, ...]
    from_tensor: bool = False


@dataclass(frozen=True)
class Place:
    """The name of a backend, or "cpu"."""

    name: str
    device: int = 0


class DataError(Exception):
    """Raised by a kernel for bad data, such as an index out of range. Any other exception counts as a bug."""


class ArgumentError(Exception):
    """Raised by an op's definition to refuse a call. Say what came, and what would do."""

    def __init__(self, argument: str, message: str) -> None:
        super().__init__(message)
        self.argument = argument
