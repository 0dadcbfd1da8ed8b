"""Write a backend for opkit as a few decorated NumPy functions."""

from ._backend import Backend
from ._batches import Batch, DeclineError, Executable, Input, Step
from ._ops import Case
from ._values import ArgumentError, Array, DataError, IntArray, Layout, Meta, Place, Scalar

__all__ = [
    "ArgumentError",
    "Array",
    "Backend",
    "Batch",
    "Case",
    "DataError",
    "DeclineError",
    "Executable",
    "Input",
    "IntArray",
    "Layout",
    "Meta",
    "Place",
    "Scalar",
    "Step",
]
