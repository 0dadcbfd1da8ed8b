"""What a backend that takes whole batches of steps is shown, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ._values import Array, Meta


@dataclass(frozen=True)
class Input:
    """A value that comes from outside a batch."""

    meta: Meta
    data: Array | None  # if it is the same in every run; valid only while the batch is being compiled
    constant: int  # unless 0, other batches that have the same data give it the same number


@dataclass(frozen=True)
class Step:
    """One call in a batch. A reshape is no step, so a value may be read with another shape than it was made with."""

    op: str
    function: Callable[..., Any]  # the one that is registered as its kernel
    attrs: Mapping[str, Any]  # those that the function takes
    inputs: tuple[Meta | None, ...]  # None for one that is left out
    outputs: tuple[Meta, ...]
    reads: tuple[int | None, ...]  # the value of each input; None if it is left out, or its elements are not read
    writes: tuple[int, ...]


@dataclass(frozen=True)
class Batch:
    """Consecutive steps. Their values are numbered from 0: first the inputs, then each step's outputs in turn."""

    inputs: tuple[Input, ...]
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]  # the values that are needed afterwards


class Executable(Protocol):
    """A compiled batch."""

    def run(self, inputs: Sequence[Array], outputs: Sequence[Array], /) -> None:
        """Follows the rules for a kernel, and may be called concurrently. The arrays follow those of the batch."""

    def release(self) -> None:
        """Is called once, after the last run has returned."""


class DeclineError(Exception):
    """Raised by a compiler, with the reason, to have a batch's steps run one at a time or on other backends."""
