"""Random calls of the ops that a network's layers are made of."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
import paddle
from arrays import COMPLEXES, FLOATS, Array, array
from calls import Call, Maker
from draw import Draw
from paddle import _C_ops as phi
from paddle.nn import functional


def matmul(d: Draw) -> Call:
    dtype, batch = d.dtype([*FLOATS, *COMPLEXES, "int8", "int32", "int64"]), [d.dim(), 2]
    inner, flags = d.length(), {"transpose_x": d.flag(), "transpose_y": d.flag()}

    def factor(outer: int, inner: int, inner_last: bool) -> Array:
        matrix = [outer, inner] if inner_last else [inner, outer]
        leading = d.shrunk(batch) if d.flag() else []
        return d.tensor(dtype, [inner] if d.rarely() else leading + matrix)

    x = factor(d.dim(), inner, not flags["transpose_x"])
    y = factor(d.length(), d.spoilt([inner])[0], flags["transpose_y"])
    call = Call(paddle.matmul, x=x, y=y, **flags).rounding_once()
    return call.giving("int32") if dtype == "int8" else call


def linear(d: Draw) -> Call:
    def layer(x: Any, weight: Any, transpose_weight: bool, activation: str, bias: Any = None) -> Any:
        out = functional.linear(x, weight.T if transpose_weight else weight, bias)
        return out if activation == "none" else getattr(functional, activation)(out)

    dtype, inner, width, transposed = d.dtype(FLOATS), d.length(), d.length(), d.flag()
    shape = [width, inner] if transposed else [inner, width]
    return Call(
        layer,
        x=d.tensor(dtype, [d.dim() for _ in range(d.between(1, 2))] + d.spoilt([inner])),
        weight=d.tensor(dtype, shape),
        bias=d.pick([None, d.tensor(dtype, [width])]),
        transpose_weight=transposed,
        activation=d.pick(["none", "relu", "gelu", "silu"]),
    ).rounding_once()


def attend(q: Any, k: Any, v: Any, causal: bool, mask: Any = None, scale: Any = None) -> Any:
    if mask is not None:
        mask = mask.expand([q.shape[0], q.shape[2], q.shape[1], k.shape[1]])
    return functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale)


def attention(d: Draw) -> Call:
    dtype, batch, heads, dim = d.dtype(FLOATS), d.between(1, 2), d.between(1, 2), d.length()
    queries, keys, causal = d.dim(), d.length(), d.flag()
    mask = d.tensor(dtype, d.shrunk([batch, heads, queries, keys]))
    return Call(
        attend,
        q=d.tensor(dtype, [batch, queries, heads, dim], -1, 1),
        k=d.tensor(dtype, [batch, keys, heads, *d.spoilt([dim])], -1, 1),
        v=d.tensor(dtype, [batch, keys, heads, d.pick([dim, d.dim()])]),
        mask=None if causal else d.pick([None, mask]),
        causal=causal,
        scale=d.pick([None, 0.25]),
    ).rounding_once()


def softmax(function: Any, d: Draw) -> Call:
    x = d.tensor(d.dtype(FLOATS), d.shape(), -9, 9)
    axis = d.axis(x.values.ndim) if x.values.size else -1
    return Call(function, x=x, axis=axis).rounding_once()


def layer_norm(d: Draw) -> Call:
    def norm(x: Any, epsilon: float, begin_norm_axis: int, scale: Any = None, bias: Any = None) -> Any:
        return functional.layer_norm(x, x.shape[begin_norm_axis:], scale, bias, epsilon)

    dtype, shape = d.dtype(FLOATS), [*d.shape(1, 2, empty=False), d.between(4, 9)]
    axis = d.between(1, len(shape) - 1)
    width = [prod(shape[axis:])]
    return Call(
        norm,
        x=d.tensor(dtype, shape),
        scale=d.pick([None, d.tensor(dtype, d.spoilt(width))]),
        bias=d.pick([None, d.tensor(dtype, width)]),
        epsilon=d.pick([2.0**-17, 2.0**-10]),
        begin_norm_axis=axis - len(shape) * d.flag(),
    ).rounding_once()


def rms_norm(d: Draw) -> Call:
    """Paddle has no CPU kernel for it, so it is put together from other ops."""
    dtype, shape = d.dtype(FLOATS), d.shape(1, 3, empty=False)
    return Call(
        lambda x, scale, epsilon: x * paddle.rsqrt((x * x).mean(-1, keepdim=True) + epsilon) * scale,
        x=d.tensor(dtype, shape),
        scale=d.tensor(dtype, shape[-1:]),
        epsilon=d.pick([2.0**-20, 0.125]),
    ).rounding_once()


def batch_norm(d: Draw) -> Call:
    def norm(x: Any, mean: Any, variance: Any, scale: Any = None, bias: Any = None, **attrs: Any) -> Any:
        return functional.batch_norm(x, mean, variance, scale, bias, training=False, **attrs)

    dtype, shape, layout = d.dtype(FLOATS), d.shape(2, 5, empty=False), d.pick(["NCHW", "NHWC"])
    channels = [shape[1 if layout == "NCHW" else -1]]
    bias = d.pick([None, d.tensor(dtype, channels)])
    return Call(
        norm,
        x=d.tensor(dtype, shape),
        mean=d.tensor(dtype, channels),
        variance=d.tensor(dtype, channels, 0.5, 3),
        scale=d.pick([None, d.tensor(dtype, d.spoilt(channels) if bias else channels)]),
        bias=bias,
        epsilon=d.pick([2.0**-17, 2.0**-10]),
        data_format=layout,
    ).rounding_once()


def images(d: Draw, channels: int, least: int) -> tuple[Array, str]:
    sides = [least + d.between(0, 2), least + d.between(0, d.longest // 2)]
    x, layout = d.tensor(d.dtype(FLOATS), [d.between(1, 2), channels, *sides]), d.pick(["NCHW", "NHWC"])
    return (x if layout == "NCHW" else array(x.dtype, np.moveaxis(x.values, 1, 3))), layout


def convolve(input: Any, filter: Any, bias: Any = None, **attrs: Any) -> Any:
    names = ("strides", "paddings", "padding_algorithm", "dilations", "groups", "data_format")
    out = phi.conv2d(input, filter, *(attrs[name] for name in names))
    if bias is None:
        return out
    return out + (bias if attrs["data_format"] == "NHWC" else bias.reshape([-1, 1, 1]))


def conv2d(d: Draw) -> Call:
    groups, per_group, taps = d.between(1, 3), d.between(1, 2), [d.between(1, 3), d.between(1, 3)]
    algorithm = d.pick(["EXPLICIT", "EXPLICIT", "SAME", "VALID"])
    dilations = [1, 1] if algorithm == "SAME" else [d.between(1, 2), d.between(1, 2)]
    x, layout = images(d, groups * per_group, max(dilations) * (max(taps) - 1) + 1)
    filters = groups * d.between(1, 3)
    return Call(
        convolve,
        input=x,
        filter=d.tensor(x.dtype, [filters, *d.spoilt([per_group]), *taps]),
        bias=d.pick([None, d.tensor(x.dtype, [filters])]),
        strides=[d.between(1, 3), d.between(1, 2)],
        paddings=[d.between(0, 2) for _ in range(d.pick([2, 4]))],
        padding_algorithm=algorithm,
        dilations=dilations,
        groups=groups,
        data_format=layout,
    ).rounding_once()


def pool(x: Any, **attrs: Any) -> Any:
    if attrs.get("adaptive") and attrs["pooling_type"] == "max":
        # Paddle keeps this form in another op, which takes only NCHW.
        if attrs["data_format"] == "NCHW":
            return functional.adaptive_max_pool2d(x, attrs["kernel_size"])
        return pool(x.moveaxis(3, 1), **(attrs | {"data_format": "NCHW"})).moveaxis(1, 3)
    defaults = {
        "kernel_size": [],
        "strides": [1, 1],
        "paddings": [0, 0],
        "ceil_mode": False,
        "exclusive": True,
        "data_format": "NCHW",
        "pooling_type": "max",
        "global_pooling": False,
        "adaptive": False,
        "padding_algorithm": "EXPLICIT",
    }
    return phi.pool2d(x, *(defaults | attrs).values())


def pool2d(d: Draw) -> Call:
    window, ceil_mode = [d.between(1, 3), d.between(1, 3)], d.flag()
    x, layout = images(d, d.dim(), max(window))
    pads = [d.between(0, side // 2) for side in window]
    mode: dict[str, Any] = d.pick(
        [{}, {}, {}, {"adaptive": True}, {"global_pooling": True}, {"padding_algorithm": "VALID"}]
    )
    # With longer strides a last window could lie wholly outside the image.
    strides = [d.between(1, side - pad if ceil_mode else 3) for side, pad in zip(window, pads, strict=True)]
    exclusive = d.flag()
    if not mode and exclusive and not ceil_mode:
        mode = {"padding_algorithm": d.pick(["SAME", "EXPLICIT"])}
        pads = [pads[0], 0, 0, pads[1]]
    return Call(
        pool,
        x=x,
        kernel_size=window,
        pooling_type=d.pick(["max", "avg"]),
        strides=strides,
        paddings=pads,
        ceil_mode=ceil_mode,
        exclusive=exclusive,
        data_format=layout,
        **mode,
    ).rounding_once()


MAKERS: dict[str, Maker] = {
    "matmul": matmul,
    "linear": linear,
    "attention": attention,
    "softmax": partial(softmax, functional.softmax),
    "log_softmax": partial(softmax, functional.log_softmax),
    "layer_norm": layer_norm,
    "rms_norm": rms_norm,
    "batch_norm": batch_norm,
    "conv2d": conv2d,
    "pool2d": pool2d,
}
