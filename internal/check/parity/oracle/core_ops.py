"""Random calls of the ops that come from phi's headers."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import paddle
from arrays import ALL, COMPLEXES, FLOATS, INTEGERS, NUMBERS, REALS, UNSIGNED, Array
from calls import NOT_IN_PADDLE, Call, Maker
from draw import Draw
from paddle import _C_ops as phi

IN_PADDLE = tuple(dtype for dtype in ALL if dtype not in NOT_IN_PADDLE)


def binary(function: Callable[..., Any], dtypes: Sequence[str], d: Draw) -> Call:
    shape, dtype = d.shape(), d.dtype(dtypes)
    x = d.tensor(dtype, d.shrunk(shape), special=True)
    y = d.tensor(dtype, d.spoilt(d.shrunk(shape)), special=True)
    if dtype in ("float32", "float64") and x.values.ndim and y.values.ndim and d.rarely():
        y = d.tensor(d.pick(FLOATS), list(y.values.shape))
    return Call(lambda x, y: function(x, y), x=x, y=y)


def add_relu(x: Any, y: Any) -> Any:
    total = x + y
    return paddle.where(total > 0, total, paddle.zeros_like(total))


def fitting(d: Draw, dtype: str) -> complex:
    """A value that dtype holds exactly."""
    if dtype == "bool":
        return d.flag()
    if dtype in INTEGERS:
        return d.between(0 if dtype in UNSIGNED else -100, 100)
    if dtype in COMPLEXES:
        return complex(d.between(1, 9) / 4, d.between(-9, 9) / 4)
    return d.between(-99, 99) / 8


def scale(d: Draw) -> Call:
    dtype = d.dtype(NUMBERS)
    factor, bias = (fitting(d, dtype if dtype in REALS else "float32") for _ in range(2))
    x = d.tensor(dtype, d.shape(), special=True)
    call = Call(paddle.scale, x=x, scale=factor, bias=bias or 1, bias_after_scale=d.flag())
    return call.rounding_once()


def transpose(d: Draw) -> Call:
    shape = d.shape(most_rank=6)
    perm = d.axes(len(shape), len(shape))
    if len(perm) > 1 and d.rarely():
        perm[0] = d.pick([perm[1], len(perm)])
    return Call(paddle.transpose, x=d.tensor(d.dtype(ALL), shape), perm=perm)


def transfer_layout(d: Draw) -> Call:
    source, target, perm = d.pick([("NCHW", "NHWC", [0, 2, 3, 1]), ("NHWC", "NCHW", [0, 3, 1, 2])])
    x = d.tensor(d.dtype(ALL), d.shape(4, 4))
    return Call(lambda x, layout: x.transpose(perm), x=Array(x.dtype, x.values, source), layout=target)


def cast(d: Draw) -> Call:
    source, target = d.dtype(ALL), d.pick(IN_PADDLE)
    x = d.tensor(source, d.shape(), low=0 if target in UNSIGNED else -3, special=target in FLOATS)
    return Call(paddle.cast, x=x, dtype=target).giving(target)


def creation_shape(d: Draw) -> list[int]:
    return [2, -3] if d.rarely() else d.shape()


def full(d: Draw) -> Call:
    dtype = d.dtype(ALL)
    return Call(
        lambda shape, value, dtype: paddle.full(shape, value, dtype),
        shape=creation_shape(d),
        value=fitting(d, dtype),
        dtype=dtype,
    )


def like(function: Callable[..., Any], d: Draw, valued: bool = False) -> Call:
    x = d.tensor(d.dtype(ALL), d.shape())
    dtype = d.pick([None, d.pick(IN_PADDLE)])
    value = fitting(d, dtype or x.dtype) if valued else None
    return Call(function, x=x, value=value, dtype=dtype).giving(dtype or x.dtype)


def full_like(x: Any, value: complex, dtype: Any = None) -> Any:
    return paddle.full_like(x, value, dtype)


def set_constant(d: Draw) -> Call:
    x = d.tensor(d.dtype(REALS), d.shape())
    return Call(lambda x, value: x.fill_(value), x=x, value=fitting(d, x.dtype))


def assign(shape: list[int], values: list[complex], dtype: Any) -> Any:
    return phi.assign_value_(paddle.empty(shape, dtype), shape, dtype, values, paddle.CPUPlace())


def assign_value(d: Draw) -> Call:
    shape, dtype = d.shape(1, 3, empty=False), d.dtype(REALS)
    return Call(
        assign,
        shape=shape,
        values=[fitting(d, dtype) for _ in range(prod(shape))],
        dtype=dtype,
    )


def full_int_array(d: Draw) -> Call:
    return Call(
        lambda value, dtype: phi.full_int_array(value, dtype, paddle.CPUPlace()),
        value=[d.between(-999, 999) for _ in range(d.dim())],
        dtype=d.pick(["int32", "int64"]),
    )


def eye(d: Draw) -> Call:
    rows = -2 if d.rarely() else d.dim(0)
    columns = d.pick([None, d.length()])
    return Call(paddle.eye, num_rows=rows, num_columns=columns, dtype=d.dtype(ALL))


def triangle(function: Callable[..., Any], rows: str, columns: str, d: Draw) -> Call:
    sizes = {rows: -1 if d.rarely() else d.length(), columns: d.between(0, 6)}
    return Call(
        lambda offset, dtype, **size: function(size[rows], size[columns], offset, dtype),
        **sizes,
        offset=d.between(-7, 7),
        dtype=d.pick(["int32", "int64"]),
    )


def rowwise_add(d: Draw) -> Call:
    shape, dtype = d.shape(2, empty=False), d.dtype(NUMBERS)
    x, vec = d.tensor(dtype, shape), d.tensor(dtype, d.spoilt([prod(shape[1:])]))
    return Call(lambda x, vec: x + vec.reshape(shape[1:]), x=x, vec=vec)


def row_sum(function: Callable[..., Any], dtypes: Sequence[str], rank: int, d: Draw) -> Call:
    x = d.tensor(d.dtype(dtypes), d.shape(2, rank, empty=False))
    return Call(function, x=x).rounding_once()


MAKERS: dict[str, Maker] = {
    "add": partial(binary, paddle.add, NUMBERS),
    "subtract": partial(binary, paddle.subtract, NUMBERS),
    "multiply": partial(binary, paddle.multiply, NUMBERS),
    "add_relu": partial(binary, add_relu, [*FLOATS, "int32", "int64"]),
    "scale": scale,
    "transpose": transpose,
    "transfer_layout": transfer_layout,
    "cast": cast,
    "full": full,
    "empty": lambda d: Call(paddle.zeros, shape=creation_shape(d), dtype=d.dtype(ALL)),
    "full_like": partial(like, full_like, valued=True),
    "ones_like": partial(like, paddle.ones_like),
    "zeros_like": partial(like, paddle.zeros_like),
    "set_constant": set_constant,
    "assign_value": assign_value,
    "full_int_array": full_int_array,
    "eye": eye,
    "tril_indices": partial(triangle, paddle.tril_indices, "rows", "cols"),
    "triu_indices": partial(triangle, paddle.triu_indices, "row", "col"),
    "rowwise_add": rowwise_add,
    "colwise_sum": partial(row_sum, lambda x: x.flatten(1).sum(0, x.dtype), NUMBERS, 4),
    "rowwise_sum": partial(row_sum, lambda x: x.sum(1, x.dtype), NUMBERS, 2),
    "rowwise_mean": partial(row_sum, lambda x: x.mean(1), FLOATS + COMPLEXES, 2),
}
