"""Times the spellings of dtypes.txt for the Go driver: dtypes.py LIBRARY THREADS."""

import importlib
import timeit
from typing import Any

import numpy as np
from peers import Names, allocate
from timing import answer, measure, spread_threads


class Peer:
    """A library, and the tensors of one dtype."""

    def __init__(self, library: str, threads: int) -> None:
        self.is_torch = library == "PyTorch"
        self.module = importlib.import_module("torch" if self.is_torch else "numpy")
        self.names: Names = dict(vars(self.module))
        self.spelling = ""
        if self.is_torch:
            self.module.set_num_threads(threads)
            self.module.set_grad_enabled(False)
            ones = self.module.ones(1 << 20)
            spread_threads(threads, lambda: [ones.exp() for _ in range(20)])

    def version(self) -> str:
        return str(self.module.__version__)

    def tensor(self, shape: list[int], dtype: str, path: str = "") -> Any:
        """Returns None if the library lacks the dtype."""
        if not hasattr(self.module, dtype):
            return None
        array = allocate(shape, "int16" if dtype == "bfloat16" else dtype)
        if path:
            with open(path, "rb") as file:
                file.readinto(array.data)
        return self.module.from_numpy(array).view(getattr(self.module, dtype)) if self.is_torch else array

    def load(self, tensors: dict[str, Names]) -> None:
        self.names |= {name: self.tensor(**source) for name, source in tensors.items()}

    def prepare(self, spelling: str, outputs: list[Names], places: list[int]) -> list[float] | None:
        """Returns the result's elements at the places, or None if the library cannot do the call."""
        outs = [self.tensor(**output) for output in outputs]
        if self.names["x"] is None or outs[0] is None:
            return None
        self.names |= {"z": outs[0], "zs": outs}
        try:
            result = eval(spelling, self.names)
        except (RuntimeError, TypeError, NotImplementedError):
            return None
        self.spelling, result = spelling, outs[0] if result is None else result
        if self.is_torch:
            result = result.float() if result.dtype == self.module.bfloat16 else result
        elements = np.asarray(result).reshape(-1)
        return [float(x) for x in np.nan_to_num(elements[[at for at in places if at < elements.size]].astype(float))]

    def time(self, turn: float, pause: float) -> float:
        return measure(timeit.Timer(self.spelling, globals=self.names), turn, pause, 3)


if __name__ == "__main__":
    answer(Peer)
