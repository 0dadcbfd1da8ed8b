"""Seeded random arguments."""

import random
from collections.abc import Sequence
from math import inf, nan, prod
from typing import TypeVar

import numpy as np
from arrays import COMPLEXES, FLOATS, UNSIGNED, Array, array

T = TypeVar("T")


class Draw:
    def __init__(self, seed: str, longest: int) -> None:
        self.random = random.Random(seed)
        self.longest = longest

    def pick(self, options: Sequence[T]) -> T:
        return self.random.choice(options)

    def flag(self) -> bool:
        return self.pick([False, True])

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def rarely(self) -> bool:
        return self.between(1, 12) == 1

    def dtype(self, options: Sequence[str]) -> str:
        """Favours float32, which has the most kernels."""
        return "float32" if "float32" in options and self.flag() else self.pick(options)

    def dim(self, least: int = 1) -> int:
        return self.between(least, 4)

    def length(self) -> int:
        """A dim that may span several vectors."""
        return self.between(1, self.longest)

    def shape(self, least_rank: int = 0, most_rank: int = 4, empty: bool = True) -> list[int]:
        shape = [self.between(1, 3) for _ in range(self.between(least_rank, most_rank))]
        if shape:
            shape[self.between(0, len(shape) - 1)] = self.length()
        if shape and empty and self.rarely():
            shape[self.between(0, len(shape) - 1)] = 0
        return shape

    def shrunk(self, shape: list[int]) -> list[int]:
        """A shape that broadcasts to the given one."""
        if self.flag():
            return shape
        return [self.pick([1, dim]) for dim in shape[self.between(0, len(shape)) :]]

    def spoilt(self, shape: list[int]) -> list[int]:
        """The shape, or now and then one with a wrong dim."""
        shape = list(shape)
        if shape and 0 not in shape and self.rarely():
            shape[self.between(0, len(shape) - 1)] += 2
        return shape

    def axis(self, rank: int) -> int:
        """An axis of either sign, now and then out of range."""
        rank = max(rank, 1)
        return self.pick([rank, -rank - 1]) if self.rarely() else self.between(-rank, rank - 1)

    def axes(self, rank: int, count: int) -> list[int]:
        return [a - rank * self.flag() for a in self.random.sample(range(rank), count)]

    def tensor(self, dtype: str, shape: list[int], low: float = -3, high: float = 3, special: bool = False) -> Array:
        """Floats lie from low to high, and integers span ten times that."""

        def real() -> float:
            if special and self.rarely():
                return self.pick([nan, inf, -inf, 0.0])
            return round(self.random.uniform(low, high), 3) + 0.0

        def element() -> complex:
            if dtype in FLOATS:
                return real()
            if dtype in COMPLEXES:
                return complex(self.random.uniform(low, high), self.random.uniform(low, high))
            if dtype == "bool":
                return self.flag()
            return self.between(max(int(low * 10), 0 if dtype in UNSIGNED else -99), int(high * 10))

        return array(dtype, np.reshape([element() for _ in range(prod(shape))], shape))

    def indices(self, shape: list[int], low: int, end: int) -> Array:
        """Indices from low up to end, of which now and then one is too large."""
        values = [self.between(low, end - 1) for _ in range(prod(shape))]
        if values and self.rarely():
            values[-1] = end
        return array(self.pick(["int32", "int64"]), np.reshape(values, shape))
