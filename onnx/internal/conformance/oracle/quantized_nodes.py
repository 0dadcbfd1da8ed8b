"""Quantised ops, the standard's and ONNX Runtime's."""

from typing import Any

import numpy as np
from network_nodes import RUNTIME, convolution, each, maybe, window
from nodes import Array, Case, Rng, draws, node, pick, shape, tensor
from onnx import helper


def integers(rng: Rng, dims: Any, dtype: Any) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, dims, dtype, endpoint=True))


def scales(rng: Rng, dims: Any = (), size: float = 0.02) -> Array:
    return np.asarray(rng.uniform(size, 2 * size, dims), np.float32)


def quantity(rng: Rng, dims: Any, dtype: Any) -> list[Any]:
    return [integers(rng, dims, dtype), scales(rng), integers(rng, [], dtype)]


def weights(rng: Rng, dims: Any) -> Array:
    """They have 7 bits, since on some CPUs ONNX Runtime saturates the sum of two products of 8."""
    return integers(rng, dims, np.int8) // 2


def grouping(rng: Rng, opset: int, dims: list[int]) -> tuple[list[int], dict[str, Any]]:
    axis, block = int(rng.integers(-len(dims), len(dims))), pick(rng, 2, 3)
    blocks = list(dims)
    blocks[axis] = -(-dims[axis] // block)
    ways = [([], {}), ([dims[axis]], {"axis": axis}), (blocks, {"axis": axis, "block_size": block})]
    way: tuple[list[int], dict[str, Any]] = pick(rng, *ways[: 1 + (opset >= 13) + (opset >= 21)])
    return way


@draws
def quantize(rng: Rng) -> Case:
    opset, dims = pick(rng, 10, 13, 19, 21, 23), shape(rng, 1, 4, 4)
    each_scale, attributes = grouping(rng, opset, dims)
    dtype = pick(rng, np.int8, np.uint8, *[np.int16, np.uint16] * (opset >= 21))
    ties = rng.integers(-600, 600, dims).astype(np.float32) / 8
    scale = np.asarray(2.0 ** rng.integers(-2, 1, each_scale), np.float32)
    return node("QuantizeLinear", opset, [ties, scale, maybe(rng, integers(rng, each_scale, dtype))], **attributes)


@draws
def dequantize(rng: Rng) -> Case:
    opset, dims = pick(rng, 10, 13, 19, 21, 23), shape(rng, 1, 4, 4)
    each_scale, attributes = grouping(rng, opset, dims)
    dtype = pick(rng, np.int8, np.uint8, np.int32, *[np.int16, np.uint16] * (opset >= 21))
    zero = None if dtype == np.int32 else maybe(rng, integers(rng, each_scale, dtype))
    return node("DequantizeLinear", opset, [integers(rng, dims, dtype), scales(rng, each_scale), zero], **attributes)


@draws
def dynamic_quantize(rng: Rng) -> Case:
    x = tensor(rng, shape(rng, 1, 3))
    return node("DynamicQuantizeLinear", 11, [pick(rng, x, x, abs(x), -abs(x), 0 * x)], outputs=3)


@draws
def integer_product(rng: Rng) -> Case:
    (rows, depth, columns), batch = each(rng, 3, 1, 9), pick(rng, [], [2])
    per_column = pick(rng, [], [columns])
    x, x_scale, x_zero = quantity(rng, [*batch, rows, depth], np.uint8)
    y, y_scale, y_zero = weights(rng, [depth, columns]), scales(rng, per_column), weights(rng, per_column)
    out, bias = [scales(rng, size=0.1), integers(rng, [], np.uint8)], maybe(rng, tensor(rng, [columns]))
    gemm = [x.reshape(-1, depth), x_scale, x_zero, y.T, y_scale, y_zero, maybe(rng, tensor(rng, [columns], np.int32))]
    case: Case = pick(
        rng,
        node("MatMulInteger", 10, [x, y, maybe(rng, x_zero), maybe(rng, y_zero)]),
        node("QLinearMatMul", pick(rng, 10, 21), [x, x_scale, x_zero, y, y_scale, y_zero, *out]),
        node("MatMulIntegerToFloat", 17, [x, y, x_scale, y_scale, x_zero, maybe(rng, y_zero), bias], domain=RUNTIME),
        node("DynamicQuantizeMatMul", 17, [tensor(rng, x.shape), y, y_scale, maybe(rng, y_zero), bias], domain=RUNTIME),
        node("QGemm", 17, gemm + pick(rng, [], out), domain=RUNTIME, transB=1, alpha=maybe(rng, 0.5)),
    )
    return case


@draws
def integer_conv(rng: Rng) -> Case:
    (x, filters, bias), attributes = convolution(rng)
    depth = pick(rng, 1, 1, 40)
    image = quantity(rng, [x.shape[0], depth * x.shape[1], *x.shape[2:]], np.uint8)
    dims, per_filter = (
        [filters.shape[0], depth * filters.shape[1], *filters.shape[2:]],
        pick(rng, [], filters.shape[:1]),
    )
    if rng.integers(2):
        inputs = [
            image[0],
            integers(rng, dims, np.uint8),
            maybe(rng, image[2]),
            maybe(rng, integers(rng, [], np.uint8)),
        ]
        return node("ConvInteger", 10, inputs, **attributes)
    inputs = [*image, weights(rng, dims), scales(rng, per_filter), np.zeros(per_filter, np.int8)]
    inputs += [scales(rng, size=0.2 * depth), integers(rng, [], np.uint8)]
    return node("QLinearConv", 10, [*inputs, None if bias is None else (999 * bias).astype(np.int32)], **attributes)


@draws
def qlinear(rng: Rng) -> Case:
    dtype, (size, pool) = pick(rng, np.int8, np.uint8), window(rng, dilated=False)
    dims = [2, 3, *size]
    x, y, out = quantity(rng, dims, dtype), quantity(rng, dims, dtype), quantity(rng, [], dtype)[1:]
    share = [np.float32(1 / 256), np.array(np.iinfo(dtype).min, dtype)]
    op, inputs, attributes = pick(
        rng,
        (pick(rng, "Add", "Mul"), x + quantity(rng, pick(rng, dims, dims[-1:]), dtype) + out, {}),
        ("Sigmoid", x + share, {}),
        ("LeakyRelu", x + out, {"alpha": 0.1}),
        ("Softmax", x + share, {"axis": pick(rng, 1, -1)}),
        ("AveragePool", x + out, pool | {"count_include_pad": maybe(rng, 1)}),
        ("GlobalAveragePool", x + out, {"channels_last": pick(rng, 0, 1)}),
        ("Concat", out + x + y, {"axis": 1}),
        ("Where", [tensor(rng, dims, bool), *x, *y, *out], {}),
    )
    case = node("QLinear" + op, 17, inputs, domain=RUNTIME, **attributes)
    if op == "Softmax":
        case.nodes[0].attribute.append(helper.make_attribute("opset", pick(rng, 11, 13)))
    return case


@draws
def matmul_nbits(rng: Rng) -> Case:
    bits, block, depth, width = pick(rng, 2, 4, 4, 8), pick(rng, 16, 32), pick(rng, 32, 50, 96), pick(rng, 1, 5)
    blocks = -(-depth // block)
    scale = scales(rng, pick(rng, [width, blocks], [width * blocks]), 2.0**-bits)
    zero = pick(rng, None, integers(rng, [width, -(-blocks * bits // 8)], np.uint8), tensor(rng, [width, blocks]) + 2)
    packed = integers(rng, [width, blocks, block * bits // 8], np.uint8)
    inputs = [tensor(rng, [2, 3, depth]), packed, scale, zero, None, maybe(rng, tensor(rng, [width]))]
    sizes: dict[str, Any] = {"K": depth, "N": width, "bits": bits, "block_size": block}
    return node("MatMulNBits", 17, inputs, domain=RUNTIME, constant=(1, 2, 3), atol=1e-4, **sizes)


@draws
def gather_quantized(rng: Rng) -> Case:
    bits, blocks = pick(rng, 4, 8), pick(rng, 1, 2, 3)
    zero = maybe(rng, integers(rng, [7, -(-blocks * bits // 8)], np.uint8))
    table, ids = integers(rng, [7, 2 * blocks * bits], np.uint8), rng.integers(-7, 7, shape(rng, 0, 2))
    inputs = [table, ids, scales(rng, [7, blocks]), zero]
    return node("GatherBlockQuantized", 21, inputs, domain=RUNTIME, bits=bits, block_size=16)


@draws
def quantized_lstm(rng: Rng) -> Case:
    """ONNX Runtime rounds the input and the state to 8 bits and opkit does not, which the tolerance allows for."""
    count, per_column = pick(rng, 1, 2), pick(rng, [], [12])
    inputs: list[Array | None] = [tensor(rng, [4, 2, 5]), weights(rng, [count, 5, 12]), weights(rng, [count, 3, 12])]
    inputs += [tensor(rng, [count, 24]), *[None] * 4]
    for _ in range(2):
        inputs += [scales(rng, [count, *per_column], 0.005), np.zeros([count, *per_column], np.int8)]
    way = "bidirectional" if count == 2 else "forward"
    return node("DynamicQuantizeLSTM", 17, inputs, outputs=3, domain=RUNTIME, hidden_size=3, direction=way, atol=0.02)
