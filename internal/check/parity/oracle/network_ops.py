"""Random calls of the ops for volumes, resampling, recurrence and quantisation."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
import paddle
from arrays import FLOATS, Array, array
from calls import Call, Maker
from draw import Draw
from paddle import _C_ops as phi
from paddle.nn import functional


def each(d: Draw, axes: int, low: int, high: int) -> list[int]:
    return [d.between(low, high) for _ in range(axes)]


def volume(d: Draw, channels: int, least: list[int]) -> Array:
    return d.tensor(d.dtype(FLOATS), [d.between(1, 2), channels, *(side + d.between(0, 1) for side in least)])


def conv3d(d: Draw) -> Call:
    def convolve(input: Any, filter: Any, bias: Any, strides: Any, paddings: Any, dilations: Any, groups: int) -> Any:
        return functional.conv3d(input, filter, bias, strides, paddings, dilations, groups)

    groups, taps, dilations = d.between(1, 2), each(d, 3, 1, 2), each(d, 3, 1, 2)
    x = volume(d, groups, [(k - 1) * step + 1 for k, step in zip(taps, dilations, strict=True)])
    return Call(
        convolve,
        input=x,
        filter=d.tensor(x.dtype, [2 * groups, 1, *taps]),
        bias=d.tensor(x.dtype, [2 * groups]),
        strides=each(d, 3, 1, 2),
        paddings=each(d, d.pick([3, 6]), 0, 1),
        dilations=dilations,
        groups=groups,
    ).rounding_once()


def conv_transpose(function: Any, axes: int, d: Draw) -> Call:
    def convolve(x: Any, filter: Any, bias: Any, strides: Any, paddings: Any, dilations: Any, **attrs: Any) -> Any:
        return function(x, filter, bias, stride=strides, padding=paddings, dilation=dilations, **attrs)

    groups, per_group, strides = d.between(1, 2), d.between(1, 2), each(d, axes, 1, 5 - axes)
    x = volume(d, groups * d.between(1, 2), [2] * axes)
    return Call(
        convolve,
        x=x,
        filter=d.tensor(x.dtype, [x.values.shape[1], per_group, *each(d, axes, 2, 5 - axes)]),
        bias=d.tensor(x.dtype, [groups * per_group]),
        strides=strides,
        paddings=each(d, axes, 0, 1),
        output_padding=[d.between(0, stride - 1) for stride in strides],
        dilations=each(d, axes, 1, 2),
        groups=groups,
    ).rounding_once()


def pooling(d: Draw) -> dict[str, Any]:
    window = each(d, 3, 1, 3)
    return {
        "x": volume(d, d.between(1, 2), window),
        "kernel_size": window,
        "strides": each(d, 3, 1, 2),
        "paddings": [d.between(0, side // 2) for side in window],
    }


def pool3d(d: Draw) -> Call:
    def pool(x: Any, kernel_size: Any, strides: Any, paddings: Any, exclusive: bool, pooling_type: str) -> Any:
        window = (kernel_size, strides, paddings)
        return phi.pool3d(x, *window, False, exclusive, "NCDHW", pooling_type, False, False, "EXPLICIT")

    return Call(pool, **pooling(d), exclusive=d.flag(), pooling_type=d.pick(["max", "avg"])).rounding_once()


def max_pool3d_with_index(d: Draw) -> Call:
    def pool(x: Any, kernel_size: Any, strides: Any, paddings: Any) -> Any:
        out, mask = functional.max_pool3d(x, kernel_size, strides, paddings, return_mask=True)
        return out, mask.astype("int64")

    return Call(pool, **pooling(d)).rounding_once()


def fold(d: Draw) -> Call:
    taps, strides, dilations, pads = each(d, 2, 1, 2), each(d, 2, 1, 2), each(d, 2, 1, 2), each(d, 2, 0, 1)
    size = each(d, 2, 3, 5)
    places = [(size[i] + 2 * pads[i] - dilations[i] * (taps[i] - 1) - 1) // strides[i] + 1 for i in range(2)]
    return Call(
        functional.fold,
        x=d.tensor(d.dtype(FLOATS), [d.between(1, 2), d.between(1, 2) * prod(taps), prod(places)]),
        output_sizes=size,
        kernel_sizes=taps,
        strides=strides,
        paddings=pads * 2,
        dilations=dilations,
    ).rounding_once()


def interpolate(d: Draw) -> Call:
    def resize(x: Any, out_size: Any, interp_method: str, coordinate_mode: str, nearest_mode: str) -> Any:
        mode = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}[interp_method]
        corners, shifted = coordinate_mode == "align_corners", coordinate_mode == "half_pixel"
        return functional.interpolate(x, out_size, mode=mode, align_corners=corners, align_mode=0 if shifted else 1)

    modes = {
        "nearest": ["asymmetric"],
        "linear": ["asymmetric", "half_pixel", "align_corners"],
        "cubic": ["half_pixel", "align_corners"],
    }
    method = d.pick(list(modes))
    # Paddle works out weights in float32 whatever the dtype.
    return Call(
        resize,
        x=d.tensor(d.dtype(["float16", "bfloat16", "float32"]), [1, d.between(1, 2), *each(d, 2, 2, 4)]),
        out_size=each(d, 2, 2, 7),
        interp_method=method,
        coordinate_mode=d.pick(modes[method]),
        nearest_mode="floor",
    ).rounding_once()


def grid_sample(d: Draw) -> Call:
    axes = d.between(2, 3)
    x = volume(d, d.between(1, 2), [2] * axes)
    return Call(
        functional.grid_sample,
        x=x,
        grid=d.tensor(x.dtype, [x.values.shape[0], *each(d, axes, 1, 2), axes], -1.5, 1.5),
        mode="bilinear",
        padding_mode=d.pick(["zeros", "border", "reflection"]),
        align_corners=d.flag(),
    ).rounding_once()


def roi_align(d: Draw) -> Call:
    def align(x: Any, boxes: Any, boxes_num: Any, pooled_height: int, pooled_width: int, **attrs: Any) -> Any:
        return paddle.vision.ops.roi_align(x, boxes, boxes_num, (pooled_height, pooled_width), **attrs)

    x = volume(d, d.between(1, 2), [4, 5])
    counts = each(d, x.values.shape[0], 1, 2)
    corners = np.reshape(each(d, 4 * sum(counts), 1, 24), [-1, 2, 2]).cumsum(1) / 4
    return Call(
        align,
        x=x,
        boxes=array(x.dtype, corners.reshape(-1, 4)),
        boxes_num=array("int32", counts),
        pooled_height=d.pick([1, 2]),
        pooled_width=d.pick([1, 2, 4]),
        spatial_scale=0.5,
        sampling_ratio=d.pick([-1, 2]),
        aligned=d.flag(),
    ).rounding_once()


def recurrent(cell_type: Any, gates: int, d: Draw) -> Call:
    def run(x: Any, weight: Any, initial_h: Any, is_reverse: bool, initial_c: Any = None, bias: Any = None) -> Any:
        width, hidden = weight.shape
        cell = cell_type(width, hidden).to(dtype=x.dtype)
        zeros = paddle.zeros([width], x.dtype)
        cell.weight_ih.set_value(paddle.eye(width, dtype=x.dtype))
        cell.weight_hh.set_value(weight)
        cell.bias_ih.set_value(zeros)
        cell.bias_hh.set_value(zeros if bias is None else bias)
        initial = initial_h if initial_c is None else (initial_h, initial_c)
        out, last = paddle.nn.RNN(cell, is_reverse, time_major=True)(x, initial)
        return [out, last] if initial_c is None else [out, *last]

    dtype, batch, hidden = d.dtype(FLOATS), d.between(1, 2), d.between(1, 3)
    return Call(
        run,
        x=d.tensor(dtype, [d.dim(), batch, gates * hidden]),
        weight=d.tensor(dtype, [gates * hidden, hidden], -0.5, 0.5),
        initial_h=d.tensor(dtype, [batch, hidden], -1, 1),
        initial_c=d.tensor(dtype, [batch, hidden]) if gates == 4 else None,
        bias=d.tensor(dtype, [gates * hidden]) if gates == 3 else None,
        is_reverse=d.flag(),
    ).rounding_once()


# Paddle's own quantising ops keep integers in floats and take a range for a scale, so these are put together.
def quantize_linear(d: Draw) -> Call:
    def quantize(x: Any, scale: Any, zero_point: Any, quant_axis: int) -> Any:
        limits = np.iinfo(zero_point.numpy().dtype)
        steps = paddle.round(x / scale) + zero_point.astype(x.dtype)
        return steps.clip(limits.min, limits.max).astype(zero_point.dtype)

    x = d.tensor(d.dtype(FLOATS), d.shape(1, 2, empty=False))
    shape = d.pick([[], [x.values.shape[-1]]])
    scale, zero_point = d.tensor(x.dtype, shape, 0.01, 0.1), d.tensor(d.pick(["int8", "uint8"]), shape)
    return Call(quantize, x=x, scale=scale, zero_point=zero_point, quant_axis=-1).rounding_once()


def dequantize_linear(d: Draw) -> Call:
    def dequantize(x: Any, scale: Any, zero_point: Any, quant_axis: int) -> Any:
        return (x.astype(scale.dtype) - zero_point.astype(scale.dtype)) * scale

    x = d.tensor(d.pick(["int8", "uint8", "int32"]), d.shape(1, 2, empty=False))
    shape = d.pick([[], [x.values.shape[-1]]])
    scale = d.tensor(d.dtype(["float32", "float64"]), shape)
    return Call(dequantize, x=x, scale=scale, zero_point=d.tensor(x.dtype, shape), quant_axis=-1)


def matmul_integer(d: Draw) -> Call:
    def multiply(x: Any, y: Any, x_zero_point: Any, y_zero_point: Any) -> Any:
        left, right = x.astype("int32") - x_zero_point.astype("int32"), y.astype("int32") - y_zero_point.astype("int32")
        return paddle.matmul(left, right)

    rows, inner, columns = d.dim(), d.length(), d.length()
    x, y = (d.tensor(d.pick(["int8", "uint8"]), shape, -9, 12) for shape in ([rows, inner], [inner, columns]))
    return Call(
        multiply,
        x=x,
        y=y,
        x_zero_point=d.tensor(x.dtype, d.pick([[], [rows, 1]])),
        y_zero_point=d.tensor(y.dtype, d.pick([[], [columns]])),
    )


MAKERS: dict[str, Maker] = {
    "conv3d": conv3d,
    "conv2d_transpose": partial(conv_transpose, functional.conv2d_transpose, 2),
    "conv3d_transpose": partial(conv_transpose, functional.conv3d_transpose, 3),
    "pool3d": pool3d,
    "max_pool3d_with_index": max_pool3d_with_index,
    "fold": fold,
    "interpolate": interpolate,
    "grid_sample": grid_sample,
    "roi_align": roi_align,
    "lstm": partial(recurrent, paddle.nn.LSTMCell, 4),
    "gru": partial(recurrent, paddle.nn.GRUCell, 3),
    "simple_rnn": partial(recurrent, paddle.nn.SimpleRNNCell, 1),
    "quantize_linear": quantize_linear,
    "dequantize_linear": dequantize_linear,
    "matmul_integer": matmul_integer,
}
