"""Random calls of the ops that move, pick and order elements."""

from functools import partial
from typing import Any

import numpy as np
import paddle
from arrays import ALL, Array, array
from calls import Call, Maker
from draw import Draw
from paddle import _C_ops as phi
from paddle.nn import functional

# Paddle has kernels for these in every op here.
COMMON = ("float32", "float64", "int32", "int64")


def filled(d: Draw, least_rank: int = 1, most_rank: int = 4) -> Array:
    return d.tensor(d.dtype(COMMON), d.shape(least_rank, most_rank, empty=False))


def places(d: Draw, shape: list[int], length: int) -> Array:
    return array("int64", np.reshape([d.between(-length, length - 1) for _ in range(int(np.prod(shape)))], shape))


def full_length(found: Any, length: int, axis: int = 0) -> Any:
    """Adds the zeros with which opkit fills what a search did not find."""
    values = found.numpy()
    missing = [(0, length - dim if i == axis else 0) for i, dim in enumerate(values.shape)]
    return paddle.to_tensor(np.pad(values, missing))


def count_of(found: Any) -> Any:
    return paddle.to_tensor([found.shape[0]], "int64")


def shape(d: Draw) -> Call:
    return Call(lambda input: phi.shape64(input), input=d.tensor(d.dtype(COMMON), d.shape()))


def squeeze(d: Draw) -> Call:
    dims = d.shape(1)
    axes = d.axes(len(dims), d.between(0, len(dims)))
    for axis in axes:
        dims[axis] = 1
    return Call(lambda x, axis: phi.squeeze(x, axis), x=d.tensor(d.dtype(ALL), dims), axis=axes)


def unsqueeze(d: Draw) -> Call:
    dims = d.shape(0, 3)
    axes = [d.axis(len(dims) + 1 + i) for i in range(d.between(1, 3))]
    return Call(lambda x, axis: phi.unsqueeze(x, axis), x=d.tensor(d.dtype(ALL), dims), axis=axes)


def flatten(d: Draw) -> Call:
    x = filled(d, 0)
    rank = max(x.values.ndim, 1)
    return Call(paddle.flatten, x=x, start_axis=d.between(-rank, rank - 1), stop_axis=d.between(-rank, rank - 1))


def strided_slice(d: Draw) -> Call:
    x = filled(d)
    axes = d.random.sample(range(x.values.ndim), d.between(1, x.values.ndim))
    strides = [d.pick([1, 2, 3, -1, -2]) for _ in axes]
    bounds = [[d.between(-x.values.shape[axis], x.values.shape[axis] + 1) for axis in axes] for _ in range(2)]
    return Call(paddle.strided_slice, x=x, axes=axes, starts=bounds[0], ends=bounds[1], strides=strides)


def flip(d: Draw) -> Call:
    x = filled(d)
    return Call(paddle.flip, x=x, axis=d.axes(x.values.ndim, d.between(1, x.values.ndim)))


def tile(d: Draw) -> Call:
    return Call(paddle.tile, x=filled(d, 0, 3), repeat_times=[d.between(1, 2) for _ in range(d.between(1, 3))])


def pad(d: Draw) -> Call:
    def pad_image(x: Any, paddings: list[int], mode: str) -> Any:
        theirs = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
        return functional.pad(x, paddings[6:] + paddings[4:6], theirs)

    if d.flag():
        x = filled(d, 1, 3)
        paddings = [d.between(0, 2) for _ in range(2 * x.values.ndim)]
        return Call(lambda x, paddings, pad_value: phi.pad(x, paddings, pad_value), x=x, paddings=paddings, pad_value=7)
    image = d.tensor(d.dtype(COMMON), [1, d.between(1, 2), d.dim(3), d.dim(3)])
    paddings = [0] * 4 + [d.between(0, 2) for _ in range(4)]
    return Call(pad_image, x=image, paddings=paddings, mode=d.pick(["reflect", "edge", "wrap"]))


def triangle(function: Any, d: Draw) -> Call:
    return Call(lambda x, diagonal: function(x, diagonal), x=filled(d, 2), diagonal=d.between(-4, 4))


def one_hot(d: Draw) -> Call:
    classes = d.length()
    return Call(functional.one_hot, x=d.indices(d.shape(1, 2, empty=False), 0, classes), num_classes=classes)


def along_axis(d: Draw) -> dict[str, Any]:
    arr = filled(d, 1, 3)
    dims, axis = list(arr.values.shape), d.between(-arr.values.ndim, arr.values.ndim - 1)
    picked = [d.between(1, dim) for dim in dims]
    return {"arr": arr, "indices": places(d, picked, dims[axis]), "axis": axis}


def take_along_axis(d: Draw) -> Call:
    return Call(partial(paddle.take_along_axis, broadcast=False), **along_axis(d))


def put_along_axis(d: Draw) -> Call:
    args = along_axis(d)
    return Call(
        partial(paddle.put_along_axis, broadcast=False),
        **args,
        values=d.tensor(args["arr"].dtype, list(args["indices"].values.shape)),
        reduce=d.pick(["assign", "add", "mul", "amax", "amin"]),
        include_self=d.flag(),
    )


def rows_of_places(d: Draw, x: Array) -> Array:
    leading, dims = d.shape(1, 2, empty=False), x.values.shape[: d.between(1, x.values.ndim)]
    return array("int64", np.stack([places(d, leading, dim).values for dim in dims], axis=-1))


def gather_nd(d: Draw) -> Call:
    x = filled(d, 1, 3)
    return Call(paddle.gather_nd, x=x, index=rows_of_places(d, x))


def scatter_nd(d: Draw) -> Call:
    x = filled(d, 1, 3)
    index = rows_of_places(d, x)
    *leading, depth = index.values.shape
    return Call(
        lambda x, index, updates, reduce: paddle.scatter_nd_add(x, index, updates),
        x=x,
        index=index,
        updates=d.tensor(x.dtype, [*leading, *x.values.shape[depth:]]),
        reduce="add",
    )


def argsort(d: Draw) -> Call:
    x = d.tensor(d.dtype(COMMON), d.shape(1, empty=False), special=True)
    return Call(
        lambda x, axis, descending: phi.argsort(x, axis, descending, True),
        x=x,
        axis=d.axis(x.values.ndim),
        descending=d.flag(),
    )


def nonzero(d: Draw) -> Call:
    def search(condition: Any) -> Any:
        found = paddle.nonzero(condition)
        return full_length(found, int(condition.size)), count_of(found)

    return Call(search, condition=d.tensor(d.pick(["bool", "int64"]), d.shape(1), -0.1, 0.1))


def unique(d: Draw) -> Call:
    def search(x: Any, axis: list[int]) -> Any:
        along = axis[0] if axis else 0
        length = x.shape[along] if axis else int(x.size)
        out, indices, inverse, counts = phi.unique(x, True, True, True, axis, paddle.int64)
        filled_out = full_length(out, length, along)
        return filled_out, full_length(indices, length), inverse, full_length(counts, length), count_of(counts)

    # Paddle's sort of slices is stable only for short lists, and it decides which index is given.
    dims = [d.dim() for _ in range(d.between(1, 3))]
    x = array(d.dtype(COMMON), d.tensor("int32", dims, 0, 0.2).values)
    return Call(search, x=x, axis=d.pick([[], [d.between(0, min(len(dims) - 1, 1))]]))


def non_max_suppression(d: Draw) -> Call:
    def suppress(boxes: Any, scores: Any, max_per_class: int, iou_threshold: float) -> Any:
        kept = paddle.vision.ops.nms(boxes[0], iou_threshold, scores[0, 0])[:max_per_class]
        rows = paddle.stack([kept * 0, kept * 0, kept], axis=1)
        return full_length(rows, min(max_per_class, boxes.shape[1])), count_of(kept)

    count = d.length() + 1
    corners, sides = (d.tensor("float32", [1, count, 2], 0.5, 2).values for _ in range(2))
    return Call(
        suppress,
        boxes=array("float32", np.concatenate([corners, corners + sides], axis=-1)),
        scores=array("float32", [[d.random.sample(range(count), count)]]),
        max_per_class=d.between(1, 9),
        iou_threshold=d.pick([0.125, 0.25, 0.5]),
    )


MAKERS: dict[str, Maker] = {
    "shape": shape,
    "squeeze": squeeze,
    "unsqueeze": unsqueeze,
    "flatten": flatten,
    "strided_slice": strided_slice,
    "flip": flip,
    "tile": tile,
    "pad": pad,
    "tril": partial(triangle, phi.tril),
    "triu": partial(triangle, phi.triu),
    "one_hot": one_hot,
    "take_along_axis": take_along_axis,
    "put_along_axis": put_along_axis,
    "gather_nd": gather_nd,
    "scatter_nd": scatter_nd,
    "argsort": argsort,
    "nonzero": nonzero,
    "unique": unique,
    "non_max_suppression": non_max_suppression,
}
