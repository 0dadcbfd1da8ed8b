"""Times matmul in the dtypes other than float32: products.py LIBRARY THREADS."""

import math

import numpy as np
from peers import Names, Peer, allocate
from timing import answer, spread_threads

# NumPy's plain loops for float16 and int8 would take seconds for more multiply-adds than this.
MOST_PLAIN_WORK = 1 << 24


class Products(Peer):
    """A library that multiplies. NumPy has no bfloat16, so that is stored as int16."""

    def prepare(self, op: str, dims: list[int], dtype: str, inputs: list[Names], shape: list[int]) -> bool:
        """Loads the inputs, if the library has such a product."""
        if self.library == "NumPy":
            if dtype == "bfloat16" or (dtype != "float64" and math.prod(dims) > MOST_PLAIN_WORK):
                return False
            self.spelling = "matmul(x, y, z, dtype=z.dtype)"
        else:
            self.spelling = "_int_mm(x, y, out=z)" if dtype == "int8" else "mm(x, y, out=z)"
        stored = "int16" if dtype == "bfloat16" else dtype
        arrays = {"z": allocate(shape, "int32" if dtype == "int8" else stored)}
        for name, source in zip("xy", inputs, strict=True):
            arrays[name] = allocate(source["shape"], stored)
            with open(source["path"], "rb") as file:
                file.readinto(arrays[name].data)
        self.op, self.names = op, vars(self.module) | {"output": arrays["z"]}
        for name, array in arrays.items():
            tensor = self.wrap(array)
            self.names[name] = tensor.view(self.module.bfloat16) if dtype == "bfloat16" else tensor
        spread_threads(self.threads, lambda: self.time(0.01, 0, fewest=1))
        return True

    def time(self, turn: float, pause: float, spelling: str = "", fewest: int = 1) -> float:
        """Is content with one call in a turn, since some take seconds."""
        return super().time(turn, pause, spelling, fewest)

    def save(self, path: str) -> None:
        np.asarray(self.names["output"]).tofile(path)


if __name__ == "__main__":
    answer(Products)
