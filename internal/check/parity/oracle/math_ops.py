"""Random calls of the trigonometric, rounding, logical, cumulative and Fourier ops."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import paddle
from arrays import ALL, COMPLEXES, FLOATS, REALS, SIGNED, array
from calls import Call, Maker
from core_ops import binary
from draw import Draw
from paddle import _C_ops as phi
from paddle.nn import functional
from tensor_ops import Function, unary

BITS = (*SIGNED, "uint8")
WIDE = ("float32", "float64")


def positionally(function: Function) -> Function:
    """phi takes no keywords, so this also checks the order of the arguments."""
    return lambda **args: function(*args.values())


def near_zero(function: Function, d: Draw) -> Call:
    return Call(function, x=d.tensor(d.dtype(FLOATS), d.shape(), -1.1, 1.1, special=True)).rounding_once()


def tuned(function: Function, d: Draw, **choices: Sequence[Any]) -> Call:
    x = d.tensor(d.dtype(FLOATS), d.shape(), -9, 9)
    return Call(positionally(function), x=x, **{name: d.pick(c) for name, c in choices.items()}).rounding_once()


def division(function: Function, dtypes: Sequence[str], d: Draw) -> Call:
    dtype, shape = d.dtype(dtypes), d.shape(empty=False)
    y = d.tensor(dtype, d.spoilt(d.shrunk(shape))).values
    return Call(function, x=d.tensor(dtype, shape, -9, 9), y=array(dtype, np.where(y == 0, 3, y))).rounding_once()


def remainder(x: Any, y: Any) -> Any:
    """A zero takes the sign of y, as differences.py has it."""
    left = paddle.remainder(x, y)
    return paddle.copysign(left, y) if left.is_floating_point() else left


def fmod(x: Any, y: Any) -> Any:
    left = paddle.remainder(x.abs(), y.abs())
    return paddle.where(x < 0, -left, left)


def power(d: Draw) -> Call:
    dtype, shape = d.dtype([*FLOATS, "int32", "int64"]), d.shape(empty=False)
    y = d.tensor(dtype, d.shrunk(shape), *((-3, 3) if dtype in FLOATS else (0, 0.4)))
    return Call(paddle.pow, x=d.tensor(dtype, shape, -1, 3), y=y).rounding_once()


def prelu(d: Draw) -> Call:
    def by_channel(x: Any, alpha: Any) -> Any:
        return functional.prelu(x, alpha.flatten())

    dtype, shape = d.dtype(FLOATS), d.shape(2, empty=False)
    alpha = d.tensor(dtype, [d.pick([1, shape[1]])] + [1] * (len(shape) - 2))
    return Call(by_channel, x=d.tensor(dtype, shape), alpha=alpha).rounding_once()


def shift(function: Function, d: Draw) -> Call:
    dtype, shape = d.dtype(BITS), d.shape(empty=False)
    x, y = d.tensor(dtype, shape, -9, 9), d.tensor(dtype, d.shrunk(shape), -0.1, 1)
    return Call(function, x=x, y=y, is_arithmetic=d.flag())


def whole(d: Draw, dtypes: Sequence[str], shape: list[int], values: Sequence[int]) -> Any:
    """Numbers whose sums and products are exact in any order."""
    return array(d.dtype(dtypes), np.reshape([d.pick(values) for _ in range(np.prod(shape, dtype=int))], shape))


def running(function: Function, axis: str, values: Sequence[int], d: Draw) -> Call:
    """Paddle ignores exclusive on a single element, so there are always more."""
    x = whole(d, [*WIDE, "int32", "int64"], [dim + 1 for dim in d.shape(1, 2, empty=False)], values)
    args: dict[str, Any] = {axis: d.axis(x.values.ndim)} | ({"flatten": False} if axis == "axis" else {})
    return Call(positionally(function), x=x, **args, exclusive=d.flag(), reverse=d.flag())


def logcumsumexp(d: Draw) -> Call:
    x = d.tensor(d.dtype(WIDE), d.shape(1, empty=False), -9, 9)
    return Call(paddle.logcumsumexp, x=x, axis=d.axis(x.values.ndim))


def product(d: Draw) -> Call:
    x = whole(d, [*WIDE, "int32", "int64"], d.shape(1, empty=False), [1] * 20 + [-1, -1, 2])
    return Call(paddle.prod, x=x, axis=d.axes(x.values.ndim, d.between(1, x.values.ndim)), keepdim=d.flag())


def argmin(d: Draw) -> Call:
    x, dtype = d.tensor(d.dtype(REALS), d.shape(1, empty=False)), d.pick(["int32", "int64"])
    args = {"axis": d.axis(x.values.ndim), "keepdims": d.flag(), "dtype": dtype}
    return Call(positionally(paddle.argmin), x=x, **args).giving(dtype)


def det(d: Draw) -> Call:
    """Shuffled triangles of powers of two, on which no elimination rounds."""
    side = d.between(1, 4)
    rows = np.triu(whole(d, WIDE, [d.dim(), side, side], [1, -1, 2, 4]).values)
    return Call(paddle.linalg.det, x=array(str(rows.dtype), rows[:, d.random.sample(range(side), side)]))


def bitcast(d: Draw) -> Call:
    source, target = d.pick([("float32", "int32"), ("float64", "int64"), ("int8", "uint8"), ("float16", "int16")])
    return Call(positionally(phi.view_dtype), x=d.tensor(source, d.shape(1, empty=False)), dtype=target)


def fourier(function: Function, dtypes: Sequence[str], d: Draw, **choices: Sequence[Any]) -> Call:
    shape = [dim + 1 for dim in d.shape(1, 2, empty=False)]
    return Call(
        positionally(function),
        x=d.tensor(d.dtype(dtypes), shape),
        axes=sorted(d.random.sample(range(len(shape)), d.between(1, len(shape)))),
        normalization=d.pick(["backward", "forward", "ortho"]),
        forward=d.flag(),
        **{name: d.pick(c) for name, c in choices.items()},
    )


def by_name(names: str, maker: Any, *args: Any, **more: Any) -> dict[str, Maker]:
    return {name: partial(maker, getattr(paddle, name), *args, **more) for name in names.split()}


MAKERS: dict[str, Maker] = {
    **by_name("sin cos tan atan sinh cosh asinh acosh log1p expm1 reciprocal floor ceil", unary),
    **by_name("isnan isinf isfinite", unary),
    **by_name("asin acos atanh", near_zero),
    **by_name("sign", unary, dtypes=REALS, special=False),
    **by_name("floor_divide", division, REALS),
    **by_name("not_equal", binary, ALL),
    **by_name("less_equal greater_equal", binary, (*REALS, "bool")),
    **by_name("logical_and logical_or logical_xor", binary, ["bool"]),
    **by_name("logical_not", unary, dtypes=["bool"]),
    **by_name("bitwise_and bitwise_or bitwise_xor", binary, (*BITS, "bool")),
    **by_name("bitwise_not", unary, dtypes=(*BITS, "bool")),
    **by_name("bitwise_left_shift bitwise_right_shift", shift),
    **by_name("as_real", unary, dtypes=COMPLEXES),
    "as_complex": lambda d: Call(paddle.as_complex, x=d.tensor(d.dtype(WIDE), [*d.shape(1, empty=False), 2])),
    "remainder": partial(division, remainder, REALS),
    "fmod": partial(division, fmod, (*WIDE, "int32", "int64")),
    "trunc": partial(unary, positionally(paddle.trunc)),
    "elementwise_pow": power,
    "round": partial(tuned, phi.round, decimals=[0, 0, 1, 2, -1]),
    "leaky_relu": partial(tuned, phi.leaky_relu, negative_slope=[0.01, 0.2, 3]),
    "elu": partial(tuned, phi.elu, alpha=[1, 0.5]),
    "softplus": partial(tuned, phi.softplus, beta=[1, 2], threshold=[20, 3]),
    "hardsigmoid": partial(tuned, phi.hardsigmoid, slope=[0.125, 0.25], offset=[0.5, 0.25]),
    "hardswish": partial(tuned, phi.hardswish),
    "prelu": prelu,
    "cumsum": partial(running, phi.cumsum, "axis", range(-9, 10)),
    "cumprod": partial(running, phi.cumprod, "dim", [1, 1, -1, -1, 1, -1, 2]),
    "logcumsumexp": logcumsumexp,
    "prod": product,
    "argmin": argmin,
    "det": det,
    "bitcast": bitcast,
    "fft_c2c": partial(fourier, phi.fft_c2c, COMPLEXES),
    "fft_r2c": partial(fourier, phi.fft_r2c, WIDE, onesided=[True, False]),
    "fft_c2r": partial(fourier, phi.fft_c2r, COMPLEXES, last_dim_size=[0]),
}
