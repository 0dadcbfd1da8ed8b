"""Random calls of the elementwise, reducing and indexing ops. They avoid what differences.py lists."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
import paddle
from arrays import ALL, COMPLEXES, FLOATS, INTEGERS, REALS, array
from calls import Call, Maker
from core_ops import binary, fitting
from draw import Draw
from paddle import _C_ops as phi
from paddle.nn import functional

Function = Callable[..., Any]


def unary(function: Function, d: Draw, dtypes: Sequence[str] = FLOATS, special: bool = True) -> Call:
    x = d.tensor(d.dtype(dtypes), d.shape(), -9, 9, special)
    return Call(function, x=x).rounding_once()


def gelu(d: Draw) -> Call:
    x = d.tensor(d.dtype(FLOATS), d.shape(), -6, 6)
    return Call(functional.gelu, x=x, approximate=d.flag()).rounding_once()


def power(d: Draw) -> Call:
    dtype = d.dtype([*FLOATS, "int32", "int64"])
    y = d.between(0, 4) if dtype in INTEGERS else d.pick([0, 1, 2, 3, -1, -2, 0.5, 1.5, -0.75])
    return Call(paddle.pow, x=d.tensor(dtype, d.shape()), y=y).rounding_once()


def clip(d: Draw) -> Call:
    x = d.tensor(d.dtype(REALS), d.shape(empty=False), special=True)
    low, high = sorted((fitting(d, x.dtype).real for _ in range(2)), reverse=d.rarely())
    return Call(paddle.clip, x=x, min=low, max=high)


def where(d: Draw) -> Call:
    shape, dtype = d.shape(empty=False), d.dtype(ALL)
    return Call(
        paddle.where,
        condition=d.tensor("bool", d.shrunk(shape)),
        x=d.tensor(dtype, d.shrunk(shape), special=True),
        y=d.tensor(dtype, d.spoilt(d.shrunk(shape)), special=True),
    )


def reduction(function: Function, dtypes: Sequence[str], d: Draw, empty: bool = False) -> Call:
    dtype = d.dtype(dtypes)
    x = d.tensor(dtype, d.shape(empty=empty and dtype not in COMPLEXES))
    rank = x.values.ndim
    axes = [rank + 1] if x.values.size and d.rarely() else d.axes(rank, d.between(0, rank))
    return Call(function, x=x, axis=axes, keepdim=d.flag()).rounding_once()


def total(d: Draw) -> Call:
    call = reduction(paddle.sum, ALL, d, empty=True)
    if call.dtype() in ("int32", "float32") and call.args["x"].values.size and d.flag():
        call.args["dtype"] = d.pick([call.dtype(), "float64"])
    return call.giving(call.dtype()) if call.dtype() in ("uint16", "uint32", "uint64") else call


def argmax(d: Draw) -> Call:
    x, dtype = d.tensor(d.dtype(REALS), d.shape(empty=False)), d.pick(["int32", "int64"])
    flatten = d.rarely()
    return Call(
        lambda x, axis, keepdims, flatten, dtype: paddle.argmax(x, None if flatten else axis, keepdims, dtype),
        x=x,
        axis=0 if flatten else d.axis(x.values.ndim),
        keepdims=x.values.ndim > 0 and d.flag(),
        flatten=flatten,
        dtype=dtype,
    ).giving(dtype)


def topk(d: Draw) -> Call:
    """The values all differ, since Paddle leaves ties in no fixed order."""
    shape = d.shape(1, 2, empty=False)
    values = d.random.sample(range(127), prod(shape))
    axis = d.axis(len(shape))
    length = shape[axis % len(shape)]
    k = length + 1 if d.rarely() else d.between(1, length)
    x = array(d.dtype(REALS), np.reshape(values, shape))
    return Call(paddle.topk, x=x, k=k, axis=axis, largest=d.flag())


def reshape(d: Draw) -> Call:
    dims = d.shape(empty=False)
    shape = d.random.sample(dims, len(dims)) + [1] * d.between(0, 2)
    if shape and d.flag():
        shape[d.between(0, len(shape) - 1)] = -1
    if dims and d.rarely():
        shape = [0, -1]
    return Call(paddle.reshape, x=d.tensor(d.dtype(ALL), d.spoilt(dims)), shape=shape)


def expand(d: Draw) -> Call:
    shape = d.shape(1, empty=False)
    dims = d.spoilt(d.shrunk(shape))
    if dims and d.flag():
        shape = [*shape[:-1], -1]
    return Call(paddle.expand, x=d.tensor(d.dtype(ALL), dims), shape=shape)


def concat(d: Draw) -> Call:
    shape, dtype = d.shape(1, 3, empty=False), d.dtype(ALL)
    axis, parts = d.axis(len(shape)), list[Any]()
    for _ in range(d.dim()):
        shape[axis % len(shape)] = d.dim()
        parts.append(d.tensor(dtype, d.spoilt(shape)))
    return Call(paddle.concat, x=tuple(parts), axis=axis)


def split(d: Draw) -> Call:
    shape, sections = d.shape(1, 3, empty=False), [d.dim() for _ in range(d.between(1, 3))]
    axis = d.axis(len(shape))
    shape[axis % len(shape)] = sum(sections)
    if d.flag():
        sections[d.between(0, len(sections) - 1)] = -1
    return Call(
        lambda x, sections, axis: paddle.split(x, sections, axis),
        x=d.tensor(d.dtype(ALL), d.spoilt(shape)),
        sections=sections,
        axis=axis,
    )


def take_slice(d: Draw) -> Call:
    shape = d.shape(1, empty=False)
    axes = d.axes(len(shape), d.between(1, len(shape)))
    starts = [d.between(-shape[axis] - 1, shape[axis] - 1) for axis in axes]
    ends = [d.pick([shape[axis] + 3, d.between(-shape[axis], shape[axis])]) for axis in axes]
    x = d.tensor(d.dtype(ALL), shape)
    return Call(paddle.slice, input=x, axes=axes, starts=starts, ends=ends + [1] * d.rarely())


def gather(d: Draw) -> Call:
    shape = d.shape(1, 3, empty=False)
    axis = d.between(0, len(shape) - 1)
    index = d.indices(d.pick([[], [d.dim()], [d.length()]]), -shape[axis], shape[axis])
    return Call(paddle.gather, x=d.tensor(d.dtype((*FLOATS, "int64")), shape), index=index, axis=axis)


def embedding(d: Draw) -> Call:
    rows = d.dim()
    x = d.indices([d.dim() for _ in range(d.between(1, 2))], 0, rows)
    return Call(
        lambda x, weight, padding_idx: phi.embedding(x, weight, padding_idx, False),
        x=x,
        weight=d.tensor(d.dtype(FLOATS), [rows, d.length()]),
        padding_idx=d.between(-1, rows - 1) if x.values.max() < rows else -1,
    )


def arange(d: Draw) -> Call:
    dtype = d.dtype(["int32", "int64", "float32", "float64"])
    unit = 1 if dtype in INTEGERS else 0.25
    start, end, step = d.between(-9, 9) * unit, d.between(-9, 9) * unit, d.between(-3, 3) * unit
    return Call(paddle.arange, start=start, end=end, step=step, dtype=dtype)


MAKERS: dict[str, Maker] = {
    "divide": partial(binary, paddle.divide, FLOATS + COMPLEXES),
    "maximum": partial(binary, paddle.maximum, REALS),
    "minimum": partial(binary, paddle.minimum, REALS),
    "equal": partial(binary, paddle.equal, ALL),
    "less_than": partial(binary, paddle.less_than, (*REALS, "bool")),
    "greater_than": partial(binary, paddle.greater_than, (*REALS, "bool")),
    "abs": partial(unary, paddle.abs, dtypes=REALS + COMPLEXES),
    "relu": partial(unary, functional.relu, dtypes=REALS, special=False),
    "sqrt": partial(unary, lambda x: x.astype("float64").sqrt().astype(x.dtype)),
    "rsqrt": partial(unary, paddle.rsqrt),
    "exp": partial(unary, paddle.exp, special=False),
    "log": partial(unary, paddle.log),
    "erf": partial(unary, paddle.erf),
    "tanh": partial(unary, paddle.tanh),
    "sigmoid": partial(unary, functional.sigmoid),
    "silu": partial(unary, functional.silu),
    "gelu": gelu,
    "pow": power,
    "clip": clip,
    "where": where,
    "sum": total,
    "mean": partial(reduction, paddle.mean, FLOATS + COMPLEXES, empty=True),
    "max": partial(reduction, paddle.max, REALS),
    "min": partial(reduction, paddle.min, REALS),
    "argmax": argmax,
    "topk": topk,
    "reshape": reshape,
    "expand": expand,
    "concat": concat,
    "split": split,
    "slice": take_slice,
    "gather": gather,
    "embedding": embedding,
    "arange": arange,
}
