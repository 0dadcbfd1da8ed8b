"""Tensors of every opkit dtype, and their text as opsctl reads it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEXES = ("complex64", "complex128")
INTEGERS = SIGNED + UNSIGNED
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEXES
ALL = (*NUMBERS, "bool")


@dataclass(frozen=True)
class Array:
    """NumPy has no bfloat16, so those values are held in float32."""

    dtype: str
    values: NDArray[Any]
    layout: str = "NCHW"

    def __str__(self) -> str:
        suffix = "" if self.layout == "NCHW" else "@" + self.layout
        if self.values.size == 0:
            return self.dtype + text(list(self.values.shape)) + suffix
        return f"{self.dtype}:{text(self.values)}{suffix}"


def array(dtype: str, values: Any, layout: str = "NCHW") -> Array:
    """Rounds or wraps values to dtype."""
    with np.errstate(over="ignore"):
        if dtype != "bfloat16":
            return Array(dtype, np.asarray(values).astype(dtype), layout)
        wide = np.asarray(values).astype(np.float32)
        bits = wide.view(np.uint32)
        rounded = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000)
        return Array(dtype, np.where(np.isnan(wide), wide, rounded.view(np.float32)), layout)


def text(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return text(value[()])
    if isinstance(value, list | np.ndarray):
        return "[" + ",".join(text(item) for item in value) + "]"
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, complex | np.complexfloating):
        return str(value).strip("()")
    return str(value)
