"""Random nodes of the ops that move, pick and order elements."""

from math import prod
from typing import Any

import numpy as np
from nodes import Array, Case, Rng, draws, node, pick, shape, tensor
from onnx import helper, numpy_helper


def ints(values: Any, dtype: Any = np.int64) -> Array:
    return np.asarray(values, dtype)


def between(rng: Rng, low: int, high: int) -> int:
    return int(rng.integers(low, high + 1))


def dims_of(rng: Rng, least_rank: int = 0, most_rank: int = 4) -> list[int]:
    """Now and then empty."""
    return shape(rng, least_rank, most_rank, pick(rng, 0, 1, 1, 1))


def data(rng: Rng, dims: list[int], opset: int = 13) -> Array:
    """Old opsets take only floats."""
    return tensor(rng, dims, pick(rng, np.float32, np.float64, np.int32, np.int64) if opset >= 11 else np.float32)


def axis_of(rng: Rng, rank: int, opset: int = 13) -> int:
    return between(rng, -rank if opset >= 11 else 0, rank - 1)


def axes_of(rng: Rng, rank: int, count: int, opset: int = 13) -> list[int]:
    return [int(axis) - rank * (opset >= 11) * pick(rng, 0, 1) for axis in rng.permutation(rank)[:count]]


def with_list(op: str, opset: int, since: int, x: Array, name: str, values: list[int] | None, **more: Any) -> Case:
    """For a list that was an attribute before opset since."""
    if opset < since:
        more[name] = values
        return node(op, opset, [x], **more)
    return node(op, opset, [x] if values is None else [x, ints(values)], **more)


@draws
def shape_and_size(rng: Rng) -> Case:
    x = data(rng, dims_of(rng))
    if pick(rng, 0, 0, 1):
        return node(pick(rng, "Shape", "Size"), pick(rng, 7, 13), [x])
    start, end = (pick(rng, None, between(rng, -6, 6)) for _ in range(2))
    return node("Shape", 15, [x], start=start, end=end)


@draws
def reshape(rng: Rng) -> Case:
    dims, opset = dims_of(rng), pick(rng, 7, 13, 14, 21)
    target = [int(dim) for dim in rng.permutation(dims + [1] * between(rng, 0, 2))]
    allow_zero = pick(rng, None, 1, 1) if opset >= 14 else None
    if not allow_zero:
        target = [0 if dims[i : i + 1] == [dim] and pick(rng, 0, 1) else dim for i, dim in enumerate(target)]
    if target and 0 not in dims and pick(rng, 0, 1):
        target[axis_of(rng, len(target))] = -1
    return node("Reshape", opset, [data(rng, dims), ints(target)], allowzero=allow_zero)


@draws
def flatten(rng: Rng) -> Case:
    dims, opset = dims_of(rng, 1), pick(rng, 7, 9, 11, 21)
    return node(
        "Flatten", opset, [data(rng, dims, opset)], axis=pick(rng, None, len(dims), axis_of(rng, len(dims), opset))
    )


@draws
def squeeze(rng: Rng) -> Case:
    dims, opset = shape(rng, 1, 5, 0, 2), pick(rng, 7, 11, 13, 21)
    axes = axes_of(rng, len(dims), between(rng, 1, len(dims)), opset)
    for axis in axes:
        dims[axis] = 1
    return with_list("Squeeze", opset, 13, data(rng, dims), "axes", pick(rng, axes, axes, axes, None, []))


@draws
def unsqueeze(rng: Rng) -> Case:
    dims, added, opset = dims_of(rng), between(rng, 1, 3), pick(rng, 7, 11, 13, 21)
    return with_list("Unsqueeze", opset, 13, data(rng, dims), "axes", axes_of(rng, len(dims) + added, added, opset))


@draws
def transpose(rng: Rng) -> Case:
    dims = dims_of(rng, 0, 5)
    perm = pick(rng, None, rng.permutation(len(dims))) if dims else None
    return node("Transpose", pick(rng, 7, 21), [data(rng, dims)], perm=perm)


@draws
def concat(rng: Rng) -> Case:
    dims, opset = dims_of(rng, 1), pick(rng, 7, 11, 13)
    axis, parts = axis_of(rng, len(dims), opset), []
    for _ in range(between(rng, 1, 4)):
        dims[axis] = between(rng, 0, 3)
        parts.append(tensor(rng, dims))
    return node("Concat", opset, parts, axis=axis)


@draws
def split(rng: Rng) -> Case:
    dims, opset, count = dims_of(rng, 1), pick(rng, 7, 11, 13, 18), between(rng, 1, 4)
    axis = pick(rng, None, axis_of(rng, len(dims), opset))
    sections = pick(rng, None, [between(rng, 0, 3) for _ in range(count)])
    uneven = sections is None and opset >= 18
    dims[axis or 0] = sum(sections) if sections else count * between(rng, 1, 4) - uneven * between(rng, 0, 1)
    x = data(rng, dims, opset)
    return with_list(
        "Split", opset, 13, x, "split", sections, outputs=count, axis=axis, num_outputs=count if uneven else None
    )


@draws
def slices(rng: Rng) -> Case:
    dims, opset, index = dims_of(rng, 1), pick(rng, 7, 10, 11, 13), pick(rng, np.int32, np.int64)
    count, limits = between(rng, 1, len(dims)), np.iinfo(index)
    axes = pick(rng, None, axes_of(rng, len(dims), count, opset))
    starts, ends = (
        ints([pick(rng, limits.min, limits.max, *rng.integers(-7, 8, 5)) for _ in range(count)], index)
        for _ in range(2)
    )
    if opset < 10:
        return node("Slice", opset, [data(rng, dims)], starts=starts, ends=ends, axes=axes)
    steps = pick(rng, None, *[ints([pick(rng, 1, 1, 2, 9, -1, -1, -2, -9) for _ in range(count)], index)] * 3)
    return node("Slice", opset, [data(rng, dims), starts, ends, axes and ints(axes, index), steps])


@draws
def expand(rng: Rng) -> Case:
    dims = dims_of(rng)
    x, target = ([pick(rng, 1, dim, dim) for dim in dims[between(rng, 0, len(dims)) :]] for _ in range(2))
    return node("Expand", pick(rng, 8, 13), [data(rng, x), ints(target)])


@draws
def tile(rng: Rng) -> Case:
    dims = dims_of(rng, 1)
    return node("Tile", pick(rng, 7, 13), [data(rng, dims), ints([pick(rng, 0, 1, 1, 2, 2, 3) for _ in dims])])


@draws
def pad(rng: Rng) -> Case:
    opset = pick(rng, 7, 11, 13, 18, 19, 21)
    mode = pick(rng, None, "constant", "reflect", "edge", "wrap" if opset >= 19 else "edge")
    dims = dims_of(rng, 1) if mode is None else shape(rng, 1, 4, 3, 6)
    axes = pick(rng, None, axes_of(rng, len(dims), between(rng, 1, len(dims)))) if opset >= 18 else None
    pads = [between(rng, -(dims[axis] > 4), 2) for axis in list(axes or range(len(dims))) * 2]
    x = data(rng, dims, opset)
    if opset < 11:
        return node("Pad", opset, [x], mode=mode, pads=pads, value=pick(rng, None, 1.5))
    inputs = [x, ints(pads), pick(rng, None, tensor(rng, [], x.dtype))]
    return node("Pad", opset, [*inputs, ints(axes)] if axes else inputs, mode=mode)


@draws
def center_crop_pad(rng: Rng) -> Case:
    dims = shape(rng, 1, 4, 1, 7)
    axes = pick(rng, None, axes_of(rng, len(dims), between(rng, 1, len(dims))))
    target = ints([between(rng, 1, 8) for _ in axes or dims])
    return node("CenterCropPad", 18, [data(rng, dims), target], axes=axes)


@draws
def trilu(rng: Rng) -> Case:
    inputs = [data(rng, dims_of(rng, 2)), pick(rng, None, ints(between(rng, -6, 6)))]
    return node("Trilu", 14, inputs, upper=pick(rng, None, 0, 1))


@draws
def constant_of_shape(rng: Rng) -> Case:
    value = numpy_helper.from_array(tensor(rng, [1], pick(rng, np.float16, np.float64, np.int64, np.uint8, np.bool_)))
    return node("ConstantOfShape", pick(rng, 9, 21), [ints(dims_of(rng))], value=pick(rng, None, value, value))


@draws
def ranges(rng: Rng) -> Case:
    dtype = pick(rng, np.float32, np.float64, np.int16, np.int32, np.int64)
    step = pick(rng, 1, 3, -1, -2) * (pick(rng, 1, 0.1, 0.25) if np.dtype(dtype).kind == "f" else 1)
    return node("Range", 11, [ints(value, dtype) for value in (between(rng, -9, 9), between(rng, -9, 9), step)])


@draws
def eye_like(rng: Rng) -> Case:
    dtype = pick(rng, None, *(helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in ("int64", "float64")))
    return node("EyeLike", 9, [data(rng, dims_of(rng, 2, 2))], k=pick(rng, None, between(rng, -6, 6)), dtype=dtype)


@draws
def one_hot(rng: Rng) -> Case:
    dims, opset, dtype = shape(rng, 1, 3), pick(rng, 9, 11), pick(rng, np.int64, np.float32)
    indices = ints(rng.integers(-6 if opset >= 11 else 0, 6, dims), dtype)
    depth = ints(pick(rng, between(rng, 1, 5), [3]), dtype)
    axis = pick(rng, None, axis_of(rng, len(dims) + 1, opset))
    return node("OneHot", opset, [indices, depth, tensor(rng, [2], dtype)], axis=axis)


@draws
def gather(rng: Rng) -> Case:
    dims, opset = shape(rng, 1), pick(rng, 7, 11, 13)
    axis = pick(rng, None, axis_of(rng, len(dims)))
    indices = rng.integers(-dims[axis or 0], dims[axis or 0], dims_of(rng, 0, 2))
    return node("Gather", opset, [data(rng, dims), ints(indices, pick(rng, np.int32, np.int64))], axis=axis)


def places_along(rng: Rng) -> tuple[list[int], Array, int | None]:
    dims = shape(rng, 1)
    axis = pick(rng, None, axis_of(rng, len(dims)))
    picked = [between(rng, 1, dim) for dim in dims]
    picked[axis or 0] = between(rng, 0, 7)
    return dims, ints(rng.integers(-dims[axis or 0], dims[axis or 0], picked), pick(rng, np.int32, np.int64)), axis


def reduction(rng: Rng, opset: int) -> Any:
    return pick(rng, None, *["none", "add", "mul"] * (opset >= 16), *["max", "min"] * (opset >= 18))


@draws
def gather_elements(rng: Rng) -> Case:
    dims, indices, axis = places_along(rng)
    return node("GatherElements", pick(rng, 11, 13), [data(rng, dims), indices], axis=axis)


@draws
def scatter_elements(rng: Rng) -> Case:
    (dims, indices, axis), opset = places_along(rng), pick(rng, 9, 11, 16, 18, 18)
    x = data(rng, dims)
    inputs = [x, indices, tensor(rng, indices.shape, x.dtype)]
    return node(
        "Scatter" if opset < 11 else "ScatterElements", opset, inputs, axis=axis, reduction=reduction(rng, opset)
    )


def places_in(rng: Rng, leading: list[int], dims: list[int]) -> Array:
    return np.stack([ints(rng.integers(-dim, dim, leading)) for dim in dims], axis=-1)


@draws
def gather_nd(rng: Rng) -> Case:
    dims, opset = shape(rng, 1), pick(rng, 11, 12, 13)
    batch = between(rng, 0, len(dims) - 1) if opset >= 12 else 0
    indices = places_in(rng, dims[:batch] + dims_of(rng, 0, 2), dims[batch : between(rng, batch + 1, len(dims))])
    return node("GatherND", opset, [data(rng, dims), indices], batch_dims=batch or None)


@draws
def scatter_nd(rng: Rng) -> Case:
    dims, leading, opset = shape(rng, 1), dims_of(rng, 0, 2), pick(rng, 11, 16, 18, 18)
    depth, x = between(rng, 1, len(dims)), data(rng, dims)
    inputs = [x, places_in(rng, leading, dims[:depth]), tensor(rng, leading + dims[depth:], x.dtype)]
    return node("ScatterND", opset, inputs, reduction=reduction(rng, opset))


@draws
def tensor_scatter(rng: Rng) -> Case:
    dims, mode = shape(rng, 3, 4), pick(rng, None, "circular")
    axis = pick(rng, None, -1, between(rng, 1, len(dims) - 1))
    update = list(dims)
    update[axis or -2] = between(rng, 1, dims[axis or -2])
    starts = ints(rng.integers(0, 9 if mode else dims[axis or -2] - update[axis or -2] + 1, dims[0]))
    inputs = [tensor(rng, dims), tensor(rng, update), pick(rng, None, starts, starts)]
    return node("TensorScatter", 24, inputs, axis=axis, mode=mode)


@draws
def reverse_sequence(rng: Rng) -> Case:
    dims, time = shape(rng, 2), between(rng, 0, 1)
    inputs = [data(rng, dims), ints(rng.integers(0, dims[time] + 1, dims[1 - time]))]
    return node("ReverseSequence", 10, inputs, time_axis=time or None, batch_axis=0 if time else None)


@draws
def blocks(rng: Rng) -> Case:
    (n, c, h, w), size, opset = shape(rng, 4, 4, 1, 3), between(rng, 1, 3), pick(rng, 7, 11, 13)
    if pick(rng, 0, 1):
        return node("SpaceToDepth", opset, [tensor(rng, [n, c, h * size, w * size])], blocksize=size)
    mode = pick(rng, None, "DCR", "CRD", "CRD") if opset >= 11 else None
    return node("DepthToSpace", opset, [tensor(rng, [n, c * size * size, h, w])], blocksize=size, mode=mode)


@draws
def top_k(rng: Rng) -> Case:
    dims, opset = shape(rng, 1, 3, 1, 9), pick(rng, 7, 10, 11, 11)
    axis = pick(rng, None, axis_of(rng, len(dims)))
    x, k = data(rng, dims, opset), between(rng, opset < 10, dims[-1 if axis is None else axis])
    if opset < 10:
        return node("TopK", opset, [x], outputs=2, axis=axis, k=k)
    return node("TopK", opset, [x, ints([k])], outputs=2, axis=axis, largest=pick(rng, None, 0) if opset > 10 else None)


@draws
def non_zero(rng: Rng) -> Case:
    x = rng.random(dims_of(rng, 1)) < pick(rng, 0, 0.3, 0.7, 1)
    return node("NonZero", pick(rng, 9, 13), [x.astype(pick(rng, np.bool_, np.float32, np.int64))])


@draws
def compress(rng: Rng) -> Case:
    dims, opset = dims_of(rng, 1), pick(rng, 9, 11)
    axis = pick(rng, None, axis_of(rng, len(dims), opset))
    length = prod(dims) if axis is None else dims[axis]
    condition = tensor(rng, [pick(rng, length, between(rng, 0, length))], np.bool_)
    return node("Compress", opset, [data(rng, dims), condition], axis=axis)


@draws
def unique(rng: Rng) -> Case:
    dims = shape(rng, 1, 3, 1, 4)
    x = ints(rng.integers(-1, pick(rng, 1, 5), dims), pick(rng, np.float32, np.int64, np.int8))
    axis = pick(rng, None, axis_of(rng, len(dims)))
    return node("Unique", 11, [x], outputs=between(rng, 1, 4), axis=axis, sorted=pick(rng, None, 0))


@draws
def non_max_suppression(rng: Rng) -> Case:
    images, classes, count, centered = between(rng, 1, 2), between(rng, 1, 3), between(rng, 0, 30), pick(rng, None, 1)
    boxes = pick(rng, rng.random((images, count, 4)), rng.integers(0, 4, (images, count, 4)))
    scores = np.round(rng.random((images, classes, count)), pick(rng, 1, 6))
    limits = [
        ints([pick(rng, -1, 2, 5, 2**63 - 1)]),
        ints([pick(rng, 0, 0.25, 0.5, 1)], np.float32),
        ints([0.5], np.float32),
    ]
    inputs = [ints(boxes, np.float32), ints(scores, np.float32), *limits[: pick(rng, 0, 1, 2, 2, 3, 3)]]
    return node("NonMaxSuppression", pick(rng, 10, 11), inputs, center_point_box=centered)


@draws
def tf_idf(rng: Rng) -> Case:
    pool: list[int] = []
    starts, grams = [], 0
    for length in range(1, 4):
        chosen = np.unique(rng.integers(0, 3, (between(rng, length == 2, 4), length)), axis=0)
        starts.append(len(pool))
        pool, grams = pool + rng.permutation(chosen).ravel().tolist(), grams + len(chosen)
    shortest = between(rng, 1, 3)
    return node(
        "TfIdfVectorizer",
        9,
        [ints(rng.integers(0, 4, shape(rng, 1, 2, 1, 9)), pick(rng, np.int32, np.int64))],
        mode=pick(rng, "TF", "IDF", "TFIDF"),
        min_gram_length=shortest,
        max_gram_length=between(rng, shortest, 3),
        max_skip_count=between(rng, 0, 3),
        pool_int64s=pool,
        ngram_counts=starts,
        ngram_indexes=rng.permutation(grams),
        weights=pick(rng, None, rng.random(grams)),
    )


@draws
def computed_shapes(rng: Rng) -> Case:
    """What an exporter writes for x.view(b, t, heads, -1)[:, t // 2 :] and a mask of that size."""
    heads, make = between(rng, 1, 3), helper.make_node
    nodes = [
        make("Shape", ["x"], ["dims"]),
        make("Gather", ["dims", "second"], ["t"]),
        make("Unsqueeze", ["t", "zero"], ["ts"]),
        make("Slice", ["dims", "zero", "one"], ["bs"]),
        make("Concat", ["bs", "ts", "rest"], ["target"], axis=0),
        make("Reshape", ["x", "target"], ["split"], allowzero=between(rng, 0, 1)),
        make("Div", ["ts", "two"], ["half"]),
        make("Slice", ["split", "half", "ts", "one"], ["tail"]),
        make("Shape", ["tail"], ["tail_dims"], end=-1),
        make("ConstantOfShape", ["tail_dims"], ["zeros"]),
        make("Range", ["second", "t", "second"], ["positions"]),
    ]
    constants = {"second": ints(1), "zero": ints([0]), "one": ints([1]), "two": ints([2]), "rest": ints([heads, -1])}
    x = tensor(rng, [*shape(rng, 2, 2), heads * between(rng, 1, 3)])
    return Case(nodes, {"x": x}, ["tail", "zeros", "positions"], 18, constants)
