"""Seeded random nodes of the elementwise, reducing, multiplying and signal ops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nodes import Array, Case, Rng, draws, node, pick, shape, tensor
from numpy.typing import DTypeLike
from onnx import helper

FLOATS = (np.float32, np.float32, np.float64)
NUMBERS = (*FLOATS, np.int32, np.int64)
INTEGERS = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
MICROSOFT = "com.microsoft"


def maybe(rng: Rng, value: Any) -> Any:
    return pick(rng, None, value)


def flag(rng: Rng) -> int | None:
    choice: int | None = pick(rng, None, 0, 1)
    return choice


def number(rng: Rng) -> float | None:
    choice: float | None = pick(rng, None, 1.0, 0.25, 1.75, -0.5)
    return choice


def some_shape(rng: Rng, least_rank: int = 0) -> list[int]:
    """Now and then an empty one."""
    return shape(rng, least_rank, 4, least_dim=pick(rng, 0, 1, 1, 1), most_dim=4)


def shrunk(rng: Rng, dims: Sequence[int]) -> list[int]:
    return [pick(rng, 1, dim, dim) for dim in dims[int(rng.integers(len(dims) + 1)) :]]


def extreme(rng: Rng, dims: Sequence[int], dtype: DTypeLike = np.float32, nan: bool = True) -> Array:
    """A tensor of which a quarter is at the limits of its dtype."""
    x = tensor(rng, dims, dtype)
    limits: list[Any] = [False, True]
    if x.dtype.kind == "f":
        limits = [np.inf, -np.inf, 0, -0.0, 1, -1, 0.5, 2.5, 1e4, -1e4, *[np.nan] * nan]
    elif x.dtype.kind != "b":
        limits = [np.iinfo(x.dtype).min, np.iinfo(x.dtype).max]
    return np.asarray(np.where(rng.random(dims) < 0.25, rng.choice(np.array(limits, dtype), dims), x))


def pair(rng: Rng, dtype: DTypeLike) -> list[Array]:
    dims = some_shape(rng)
    return [extreme(rng, dims, dtype), extreme(rng, shrunk(rng, dims), dtype)][:: pick(rng, 1, -1)]


@draws
def function(rng: Rng) -> Case:
    names = "Abs Neg Reciprocal Sqrt Floor Ceil Round Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh"
    op = pick(rng, *names.split(), "Erf", "Sign", "IsNaN", "Relu", "Sigmoid", "Tanh", "Softplus", "Softsign")
    return node(op, pick(rng, 11, 13, 22), [extreme(rng, some_shape(rng), nan=op != "Sign")])


@draws
def is_inf(rng: Rng) -> Case:
    x = extreme(rng, some_shape(rng), pick(rng, *FLOATS))
    return node("IsInf", pick(rng, 10, 20), [x], detect_negative=flag(rng), detect_positive=flag(rng))


@draws
def arithmetic(rng: Rng) -> Case:
    op = pick(rng, "Add", "Sub", "Mul", "Div", "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
    x, y = pair(rng, pick(rng, *NUMBERS))
    if op == "Div" and y.dtype.kind == "i":
        y = np.where((y == 0) | (y == -1), -3, y)
    return node(op, pick(rng, 13, 14, 19), [x, y])


@draws
def logic(rng: Rng) -> Case:
    if pick(rng, False, True):
        return node(pick(rng, "And", "Or", "Xor", "Equal"), pick(rng, 7, 13), pair(rng, np.bool_))
    return node(pick(rng, "BitwiseAnd", "BitwiseOr", "BitwiseXor"), 18, pair(rng, pick(rng, *INTEGERS)))


@draws
def bit_shift(rng: Rng) -> Case:
    x, y = pair(rng, pick(rng, np.uint8, np.uint32, np.uint64))
    return node("BitShift", 11, [x, y % 8], direction=pick(rng, "LEFT", "RIGHT"))


@draws
def mod(rng: Rng) -> Case:
    dims, dtype = some_shape(rng), pick(rng, *FLOATS, *INTEGERS)
    x, y = tensor(rng, dims, dtype), tensor(rng, shrunk(rng, dims), dtype)
    return node("Mod", pick(rng, 10, 13), [x, y + (y == 0)], fmod=1 if x.dtype.kind == "f" else flag(rng))


@draws
def power(rng: Rng) -> Case:
    dims = some_shape(rng)
    x, y_dims = tensor(rng, dims, pick(rng, *NUMBERS)), pick(rng, [], [1], [1, 1], shrunk(rng, dims))
    y = rng.choice([0, 1, 2, 3, -1, -2, *[0.5, -1.5] * (x.dtype.kind == "f")], y_dims)
    return node("Pow", pick(rng, 12, 15), [x + (x == 0), np.asarray(y, pick(rng, *NUMBERS))])


@draws
def variadic(rng: Rng) -> Case:
    op, dims = pick(rng, "Max", "Min", "Sum", "Mean"), some_shape(rng)
    dtype = pick(rng, *NUMBERS) if op in ("Max", "Min") else np.float32
    return node(op, 13, [extreme(rng, shrunk(rng, dims), dtype) for _ in range(rng.integers(1, 5))], atol=1e-2)


@draws
def where(rng: Rng) -> Case:
    dims, dtype = some_shape(rng), pick(rng, *NUMBERS)
    return node("Where", pick(rng, 9, 16), [extreme(rng, shrunk(rng, dims), t) for t in (np.bool_, dtype, dtype)])


@draws
def clip(rng: Rng) -> Case:
    if pick(rng, False, False, True):
        return node("Clip", 10, [extreme(rng, some_shape(rng))], min=maybe(rng, -0.5), max=maybe(rng, 0.25))
    dtype = pick(rng, *NUMBERS, np.uint8)
    limits = [maybe(rng, tensor(rng, [], dtype)) for _ in range(2)]
    return node("Clip", pick(rng, 12, 13), [extreme(rng, some_shape(rng), dtype), *limits])


@draws
def cast(rng: Rng) -> Case:
    source, target = (np.dtype(pick(rng, *FLOATS, *INTEGERS, np.float16, np.bool_)) for _ in range(2))
    dims = some_shape(rng)
    x = extreme(rng, dims, source)
    if source.kind == "f" and target.kind in "iu":  # what does not fit is undefined
        x = np.asarray(rng.uniform(-0.9 if target.kind == "u" else -127, 127, dims), source)
    if pick(rng, False, True):
        return node("CastLike", pick(rng, 15, 19), [x, tensor(rng, shape(rng), target)])
    return node("Cast", pick(rng, 7, 13, 21), [x], to=helper.np_dtype_to_tensor_dtype(target))


@draws
def activation(rng: Rng) -> Case:
    op, opset, names = pick(
        rng,
        *((op, 10, ["alpha"]) for op in ("Elu", "LeakyRelu", "ThresholdedRelu")),
        ("Celu", 12, ["alpha"]),
        ("Swish", 24, ["alpha"]),
        ("Selu", 7, ["alpha", "gamma"]),
        ("HardSigmoid", 7, ["alpha", "beta"]),
        ("Shrink", 9, ["bias", "lambd"]),
        ("HardSwish", 14, []),
        ("Mish", 18, []),
    )
    attributes: dict[str, Any] = {name: number(rng) for name in names}
    return node(op, opset, [tensor(rng, some_shape(rng)) * np.float32(4)], **attributes)


@draws
def prelu(rng: Rng) -> Case:
    dims = some_shape(rng)
    return node("PRelu", pick(rng, 7, 9, 16), [tensor(rng, dims), tensor(rng, shrunk(rng, dims))])


@draws
def gelu(rng: Rng) -> Case:
    x = tensor(rng, shape(rng, 1)) * np.float32(3)
    bias = tensor(rng, x.shape[-1:])
    case: Case = pick(
        rng,
        node("Gelu", 20, [x], approximate=pick(rng, None, "none", "tanh")),
        node("Gelu", 17, [x], domain=MICROSOFT),
        node("BiasGelu", 17, [x, bias], domain=MICROSOFT),
        node("FastGelu", 17, [x, maybe(rng, bias)], domain=MICROSOFT),
        node("QuickGelu", 17, [x], domain=MICROSOFT, alpha=number(rng)),
    )
    return case


@draws
def softmax(rng: Rng) -> Case:
    dims = some_shape(rng, 1)
    axis = pick(rng, rng.integers(-len(dims), len(dims)), None if len(dims) > 1 else 0)
    x = np.round(tensor(rng, dims) * 2)  # with ties
    return node(pick(rng, "Softmax", "LogSoftmax", "Hardmax"), pick(rng, 7, 11, 13), [x], axis=axis)


@draws
def reduce(rng: Rng) -> Case:
    op = pick(rng, "Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
    # The mean of nothing is undefined.
    dims = shape(rng, 0, 4, most_dim=3) if op == "Mean" else some_shape(rng)
    x = tensor(rng, dims, pick(rng, *(FLOATS if op.startswith("Log") else NUMBERS)))
    if op == "Prod":
        x = np.clip(x, -1, 1)
    rank, opset = len(dims), pick(rng, 12, 13, 18, 20)
    axes = [int(axis) - pick(rng, 0, rank) for axis in rng.permutation(rank)[: rng.integers(rank + 1)]]
    if opset < (13 if op == "Sum" else 18):
        return node("Reduce" + op, opset, [x], axes=axes or None, keepdims=flag(rng))
    given = np.array(axes, np.int64) if axes or pick(rng, False, True) else None
    return node("Reduce" + op, opset, [x, given], keepdims=flag(rng), noop_with_empty_axes=flag(rng))


@draws
def reduce_extremes(rng: Rng) -> Case:
    op, dims = pick(rng, "ReduceMax", "ReduceMin", "ReduceLogSumExp"), shape(rng, 1, 3)
    x = tensor(rng, dims) * 500 if op == "ReduceLogSumExp" else tensor(rng, dims, pick(rng, np.bool_, np.int8))
    return node(op, 20, [x, [rng.integers(len(dims))]], keepdims=flag(rng))


@draws
def search(rng: Rng) -> Case:
    dims = shape(rng, 1)
    x = tensor(rng, dims, np.int32).astype(pick(rng, np.float32, np.int32, np.int8)) // 4
    axis = maybe(rng, rng.integers(-len(dims), len(dims)))
    return node(pick(rng, "ArgMax", "ArgMin"), 13, [x], axis=axis, keepdims=flag(rng), select_last_index=flag(rng))


@draws
def running(rng: Rng) -> Case:
    dims = some_shape(rng, 1)
    axis = np.array(rng.integers(-len(dims), len(dims)), pick(rng, np.int32, np.int64))
    op, opset = pick(rng, ("CumSum", 11), ("CumSum", 14), ("CumProd", 26))
    return node(op, opset, [tensor(rng, dims, pick(rng, *NUMBERS)), axis], exclusive=flag(rng), reverse=flag(rng))


def gemm_arguments(rng: Rng, least: int) -> tuple[list[Array | None], dict[str, Any]]:
    m, k, n = (int(dim) for dim in rng.integers(least, 5, 3))
    settings = {"transA": flag(rng), "transB": flag(rng), "alpha": number(rng), "beta": pick(rng, number(rng), 0.0)}
    x = tensor(rng, [k, m] if settings["transA"] else [m, k])
    y = tensor(rng, [n, k] if settings["transB"] else [k, n])
    return [x, y, maybe(rng, tensor(rng, pick(rng, [n], [1, n], [m, 1], [m, n], [1], [])))], settings


@draws
def gemm(rng: Rng) -> Case:
    inputs, settings = gemm_arguments(rng, pick(rng, 0, 1, 1))
    return node("Gemm", pick(rng, 11, 13), inputs, **settings)


@draws
def fused_gemm(rng: Rng) -> Case:
    inputs, settings = gemm_arguments(rng, 1)
    name, *more = pick(rng, ["Relu"], ["Tanh"], ["Sigmoid"], ["LeakyRelu", "alpha"], ["HardSigmoid", "alpha", "beta"])
    settings |= {"activation_" + setting: 0.3 for setting in more}
    return node("FusedGemm", 17, inputs, domain=MICROSOFT, activation=name, **settings)


@draws
def matmul(rng: Rng) -> Case:
    batch, dtype = shape(rng, 0, 2), pick(rng, *NUMBERS, np.uint32, np.uint64)
    m, k, n = (int(dim) for dim in rng.integers(1, 5, 3))
    x, y = pick(rng, [k], *[[*shrunk(rng, batch), m, k]] * 3), pick(rng, [k], *[[*shrunk(rng, batch), k, n]] * 3)
    return node("MatMul", pick(rng, 9, 13), [tensor(rng, x, dtype), tensor(rng, y, dtype)])


@draws
def fused_matmul(rng: Rng) -> Case:
    batch = shape(rng, 1, 2)
    m, k, n = (int(dim) for dim in rng.integers(1, 5, 3))
    settings: dict[str, Any] = {name: flag(rng) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    inputs = []
    for side, matrix in (("A", [m, k]), ("B", [k, n])):
        first, second = matrix[:: -1 if settings["trans" + side] else 1]
        dims = [first, *batch, second] if settings["transBatch" + side] else [*batch, first, second]
        inputs.append(tensor(rng, dims))
    return node("FusedMatMul", 17, inputs, domain=MICROSOFT, alpha=number(rng), **settings)


@draws
def einsum(rng: Rng) -> Case:
    lengths = {label: int(rng.integers(1, 4)) for label in "abcdeZ"}
    batch, dtype = pick(rng, [], [], shape(rng, 1, 2, most_dim=3)), pick(rng, *NUMBERS)
    terms, inputs = [], []
    for _ in range(pick(rng, 1, 2, 2, 2, 3)):
        labels = list(rng.choice(list(lengths), rng.integers(5), replace=pick(rng, False, False, True)))
        dims = [lengths[label] for label in labels]
        if batch:
            at = rng.integers(len(labels) + 1)
            labels[at:at], dims[at:at] = ["..."], [pick(rng, 1, dim, dim) for dim in batch]
        terms.append("".join(labels))
        inputs.append(tensor(rng, dims, dtype))
    used = sorted(set("".join(terms)) - {"."})
    result = [*rng.permutation(used)[: rng.integers(len(used) + 1)], *["..."] * bool(batch)]
    explicit = " -> " + "".join(rng.permutation(result))
    return node("Einsum", 12, inputs, equation=", ".join(terms) + pick(rng, "", explicit, explicit), atol=1e-4)


@draws
def det(rng: Rng) -> Case:
    side = int(rng.integers(1, 6))
    return node("Det", pick(rng, 11, 22), [tensor(rng, [*shape(rng, 0, 2), side, side])], atol=1e-4)


@draws
def dropout(rng: Rng) -> Case:
    x, training = tensor(rng, some_shape(rng)), pick(rng, None, False, True)
    if pick(rng, False, False, True):
        return node("Dropout", pick(rng, 7, 10), [x], ratio=maybe(rng, 0.3))
    ratio = np.float32(0) if training else maybe(rng, np.float32(0.3))
    return node("Dropout", pick(rng, 12, 22), [x, ratio, training], outputs=pick(rng, 1, 2), seed=maybe(rng, 5))


@draws
def loss(rng: Rng) -> Case:
    dims, ignored = shape(rng, 2, 4, least_dim=2), pick(rng, None, 1, -100)
    target = rng.integers(dims[1], size=[dims[0], *dims[2:]])
    if ignored is not None:
        target = np.where(rng.random(target.shape) < 0.3, ignored, target)
    target.flat[0] = 0  # the mean of nothing is undefined
    inputs = [tensor(rng, dims), target, maybe(rng, np.abs(tensor(rng, [dims[1]])))]
    op, outputs = pick(rng, ("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", pick(rng, 1, 2)))
    return node(op, 13, inputs, outputs=outputs, ignore_index=ignored, reduction=pick(rng, None, "sum", "none"))


@draws
def window(rng: Rng) -> Case:
    op, size = pick(rng, "Hann", "Hamming", "Blackman"), pick(rng, np.int32, np.int64)(rng.integers(2, 40))
    return node(op + "Window", 17, [size], periodic=flag(rng), output_datatype=pick(rng, None, 1, 11))


@draws
def dft(rng: Rng) -> Case:
    dims, inverse, onesided = shape(rng, 2, 3, least_dim=2, most_dim=9), flag(rng), flag(rng)
    parts = (2 if inverse else 1) if onesided else pick(rng, 1, 2)
    x, length = tensor(rng, [*dims, parts], pick(rng, *FLOATS)), maybe(rng, rng.integers(2, 40))
    axis = maybe(rng, pick(rng, rng.integers(len(dims)), -2 - rng.integers(len(dims))))
    if inverse and onesided:  # ONNX Runtime departs from the standard where the spectrum must be cut or padded
        length = maybe(rng, np.int64(2 * x.shape[1 if axis is None else axis] - pick(rng, 1, 2)))
        axis = 1 if axis is None else axis
    inputs = [x] if length is None else [x, length]  # ONNX Runtime crashes on a last input that is absent
    if pick(rng, False, True):
        return node("DFT", 17, inputs, axis=axis, inverse=inverse, onesided=onesided, atol=2e-4)
    return node("DFT", 20, inputs if axis is None else [x, length, axis], inverse=inverse, onesided=onesided, atol=2e-4)


@draws
def stft(rng: Rng) -> Case:
    length, onesided = rng.integers(2, 20), flag(rng)
    dims = [int(rng.integers(1, 3)), int(length + rng.integers(30)), *pick(rng, [], [1], [1 if onesided != 0 else 2])]
    weights = maybe(rng, tensor(rng, [int(length)]))
    inputs = [tensor(rng, dims), rng.integers(1, 9), weights, length][: 4 if weights is None else pick(rng, 3, 4)]
    return node("STFT", 17, inputs, onesided=onesided, atol=2e-4)


@draws
def mel_weight_matrix(rng: Rng) -> Case:
    edges = np.float32(pick(rng, 0, rng.uniform(0, 300))), np.float32(rng.uniform(3000, 8000))
    inputs = [rng.integers(1, 40), rng.integers(8, 200), np.int64(16000), *edges]
    return node("MelWeightMatrix", 17, inputs, output_datatype=pick(rng, None, 11))
