"""Prints arrays and NumPy's text for them, one JSON object a line.

    python make_cases.py > cases.jsonl        # the checked-in set, from NumPy 2.4
    python make_cases.py 500 > /tmp/more      # then: go test -cases /tmp/more

The data of a case repeats until it fills the shape.
"""

import base64
import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 1
rng = np.random.default_rng(1)
np.seterr(all="ignore")
INTEGERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
FLOATS = "float16 float32 float64 complex64 complex128".split()
EDGES = [0.0, -0.0, np.nan, np.inf, -np.inf, 1.0, 0.1, 1e-4, 1e3, 1e6, 1e8, 1e16, 1e-100, 0.999999999]


def case(values: ArrayLike, dtype: str, shape: list[int]) -> None:
    values = np.asarray(values).astype(dtype)
    data = base64.b64encode(values.tobytes()).decode()
    print(json.dumps({"dtype": dtype, "shape": shape, "data": data, "text": str(np.resize(values, shape))}))


def floats(dtype: str, draw: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    if not dtype.startswith("complex"):
        return draw()
    return np.stack([draw(), draw()], axis=-1).view(np.complex128)


for shape in [[0], [2, 0], [40], [1001], [2, 1, 2, 2], [2, 30], [6, 200], [7, 200], [7, 2, 100]]:
    case(np.arange(-3, 14), "int32", shape)
for _ in range(rounds):
    for shape in [[], [3]]:
        case(rng.integers(0, 2, 3), "bool", shape)
    for dtype in INTEGERS:
        info = np.iinfo(dtype)
        case(np.array([info.min, info.max, rng.integers(100)], dtype), dtype, [3])
    for dtype in FLOATS:
        for draw in [
            lambda: rng.normal(size=5),
            lambda: rng.normal(size=5).round(rng.integers(3)) * 10.0 ** rng.integers(-6, 10),
            lambda: rng.choice(EDGES, 5),
            lambda: rng.choice(EDGES[:7], 5),
        ]:
            for shape in [[], [int(rng.integers(1, 12))]]:
                case(floats(dtype, draw), dtype, shape)
        case(floats(dtype, lambda: rng.uniform(size=5)), dtype, [2, 600])
if rounds > 1:
    for half in np.arange(1 << 16, dtype=np.uint16).view(np.float16):
        case(half, "float16", [])
