"""Seeded inputs."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Feed = dict[str, Array]


def noise(*dims: int, seed: int = 0) -> Array:
    return np.random.default_rng([seed, *dims]).standard_normal(dims, np.float32)


def integers(limit: int, *dims: int) -> Array:
    return np.random.default_rng([limit, *dims]).integers(limit, size=dims)
