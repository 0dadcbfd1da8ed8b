"""Calls on which opkit differs from Paddle on purpose, named as in docs/paddle.md."""

from dataclasses import dataclass
from math import inf, nan
from typing import Any

import numpy as np
import paddle
from arrays import Array, array
from calls import Call
from core_ops import assign, full_like
from layer_ops import attend, convolve, pool
from paddle import _C_ops as phi
from paddle.nn import functional


@dataclass
class Difference:
    name: str
    op: str
    call: Call
    ours: list[Array] | None  # None for a refusal


def f32(values: Any) -> Array:
    return array("float32", values)


def i64(values: Any) -> Array:
    return array("int64", values)


def differs(name: str, op: str, function: Any, *ours: Array, **args: Any) -> Difference:
    return Difference(name, op, Call(function, **args), list(ours) or None)


LARGEST = 2**63 - 1
ROW = f32([[[[1, 2, 3, 4, 5]]]])
ONE = f32([[[[1]]]])
ROOTS = f32(np.arange(2, 66))
SAME = {"strides": [1, 1], "paddings": [0, 0], "padding_algorithm": "SAME", "groups": 1, "data_format": "NCHW"}

# fmt: off
DIFFERENCES = [
    differs("More dtypes", "add", paddle.add, array("float16", [3]),
            x=array("float16", [1]), y=array("float16", [2])),
    differs("Promotion with a 0-d tensor", "add", paddle.add, array("float64", [3]),
            x=f32([1]), y=array("float64", 2)),
    differs("Values that do not fit", "full_like", full_like, x=i64([1]), value=0.5),
    differs("Values that do not fit", "full", lambda shape, value, dtype: paddle.full(shape, value, dtype),
            shape=[1], value=256, dtype="uint8"),
    differs("Casts out of range", "cast", paddle.cast, array("int32", [2**31 - 1, 0]),
            x=f32([1e10, nan]), dtype="int32"),
    differs("A bias of 0", "scale", paddle.scale, f32([-0.0]), x=f32([0]), scale=-1),
    differs("Empty triangles", "tril_indices", lambda rows, cols, offset: paddle.tril_indices(rows, cols, offset),
            i64([[], []]), rows=0, cols=1, offset=1),
    differs("Integer division", "divide", paddle.divide, i64([3, -3]), x=i64([7, -7]), y=i64([2, 2])),
    differs("Integer division", "divide", paddle.divide, x=i64([7]), y=i64([0])),
    differs("A remainder of 0", "remainder", paddle.remainder, f32([0.0]), x=f32([-4]), y=f32([2])),
    differs("Integer means", "mean", paddle.mean, x=i64([1, 2])),
    differs("Rounding and range", "sqrt", paddle.sqrt, f32(np.sqrt(ROOTS.values)), x=ROOTS),
    differs("Rounding and range", "exp", paddle.exp, f32([0] * 8), x=f32([-inf] * 8)),
    differs("Rounding and range", "log_softmax", functional.log_softmax, f32([0, -100]), x=f32([0, -100])),
    differs("Rounding and range", "softmax", functional.softmax, f32([1, 0]), x=f32([0, -inf])),
    differs("NaN", "relu", functional.relu, f32([nan] * 9), x=f32([nan] * 9)),
    differs("NaN", "pool2d", pool, f32([[[[nan]]]]), x=f32([[[[nan, 1]]]]), kernel_size=[1, 2], pooling_type="max"),
    differs("NaN", "argmax", paddle.argmax, i64(1), x=f32([1, nan, 2]), axis=0),
    differs("Ties", "topk", paddle.topk, f32([1, 1, 1]), i64([0, 1, 2]), x=f32([1] * 8), k=3),
    differs("Reducing next to nothing", "argmax", lambda x, axis, keepdims: x.argmax(axis, keepdims), i64(0),
            x=f32(7), axis=0, keepdims=True),
    differs("Reducing next to nothing", "sum", paddle.sum, array("float64", 0), x=f32([]), dtype="float64"),
    differs("Reducing next to nothing", "mean", paddle.mean, array("complex64", complex(nan, nan)),
            x=array("complex64", [])),
    differs("Indices of rank 2 and more", "gather", paddle.gather, f32([[1], [3]]),
            x=f32([1, 2, 3]), index=i64([[0], [2]])),
    differs("Ids beside a padding row", "embedding",
            lambda x, weight, padding_idx: phi.embedding(x, weight, padding_idx, False),
            x=i64([2]), weight=f32([[1], [2]]), padding_idx=0),
    differs("SAME with dilations", "conv2d", convolve, f32([[[[3, 4, 6, 2, 3]]]]),
            input=ROW, filter=f32([[[[1, 0, 1]]]]), dilations=[1, 2], **SAME),
    differs("Windows outside the image", "pool2d", pool, f32([[[[1, 4]]]]),
            x=ROW, kernel_size=[1, 1], strides=[1, 3], ceil_mode=True, pooling_type="max"),
    differs("Windows outside the image", "pool2d", pool,
            x=ONE, kernel_size=[1, 1], paddings=[0, 1], pooling_type="max"),
    differs("Averages over uneven padding", "pool2d", pool, f32([[[[1.5, 3.5, 2.5]]]]),
            x=ROW, kernel_size=[1, 2], strides=[1, 2], paddings=[0, 0, 0, 1], exclusive=False, pooling_type="avg"),
    differs("A mask with causal", "attention", attend, f32([[[[0]]]]),
            q=ONE, k=ONE, v=ONE, mask=f32([-inf]), causal=True),
    differs("A query that sees no key", "attention", attend, f32([[[[0]]]]),
            q=ONE, k=ONE, v=ONE, mask=f32([-inf]), causal=False),
    differs("Large integers", "full_like", full_like, i64([LARGEST]), x=i64([1]), value=LARGEST),
    differs("Lists of the wrong length", "transpose", paddle.transpose, x=f32([[[1, 2]]]), perm=[1, 0]),
    differs("Lists of the wrong length", "assign_value", assign, shape=[1], values=[1.0, 2.0], dtype="float32"),
    differs("Lists of the wrong length", "batch_norm",
            lambda x, mean, variance, scale: functional.batch_norm(x, mean, variance, scale),
            x=ONE, mean=f32([0]), variance=f32([1]), scale=f32([1, 2])),
    differs("Squeezing a longer axis", "squeeze", paddle.squeeze, x=f32([1, 2]), axis=[0]),
    differs("Sizes that depend on data", "nonzero", lambda condition: paddle.nonzero(condition),
            i64([[1], [0]]), i64([1]), condition=f32([0, 5])),
    differs("The order of slices", "unique", lambda x, axis: phi.unique(x, True, True, True, axis, paddle.int64),
            f32([[[0, 0], [0, 1]], [[1, 0], [0, 0]]]), i64([0, 1]), i64([0, 1]), i64([1, 1]), i64([2]),
            x=f32([[[0, 0], [0, 1]], [[1, 0], [0, 0]]]), axis=[2]),
]
# fmt: on
