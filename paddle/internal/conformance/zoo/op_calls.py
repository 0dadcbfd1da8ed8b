"""A few ops at a time, for paddle.static.save_inference_model. A function's parameters name its inputs in FEEDS."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import paddle as p
import paddle.nn.functional as f
from feeds import integers, noise

FEEDS = [
    {
        "x": noise(batch, 4, height, width),
        "y": noise(batch, 4, height, width, seed=1),
        "m": noise(batch, height, 6),
        "v": noise(batch, 2, 4, height, width),
        "ids": integers(6, batch, height),
        "picks": integers(4, width),
    }
    for batch, height, width in [(2, 6, 8), (3, 7, 5)]
]


def w(*dims: int) -> Any:
    return p.assign(noise(*dims, seed=2))


def ints(*values: Any, dtype: str = "int64") -> Any:
    return p.assign(np.array(values, dtype))


def dim(x: Any, axis: int) -> Any:
    return p.shape(x)[axis]


def each(module: Any, names: str, *args: Any, **options: Any) -> list[Any]:
    return [getattr(module, name)(*args, **options) for name in names.split()]


def resized(x: Any, mode: str, **options: Any) -> list[Any]:
    resize, axes = partial(f.interpolate, x, mode=mode, **options), x.ndim - 2
    least = 2 if mode == "bicubic" else 1  # for 1, Paddle reads outside the image
    sized = [resize(size=[9, 4, 3][:axes]), resize(size=[least] * axes), resize(size=p.shape(x)[2:] + 3)]
    return [
        *sized,
        resize(scale_factor=2),
        resize(scale_factor=[1.7, 0.6, 1.2][:axes]),
        resize(size=[dim(x, 0)] * axes),
    ]


def assigned(x: Any, index: Any, value: Any) -> Any:
    if not p.in_dynamic_mode():
        return p.static.setitem(x.clone(), index, value)
    x = x.clone()
    x[index] = value
    return x


def last(x: Any) -> Any:
    return x.transpose([0, 2, 3, 1])


def spread(sample: Any) -> Any:
    """Random values are not Paddle's, so only what they have in common is compared."""
    return [p.round(sample.astype("float32").mean()) + 0, p.round(sample.astype("float32").std()), p.shape(sample)]


def decoded(x: Any, clip: bool, stretch: float) -> Any:
    sizes = (p.arange(2 * dim(x, 0)) * 17 + 100).reshape([-1, 2]).astype("int32")
    return p.vision.ops.yolo_box(x, sizes, [10, 13, 16, 30], 3, 0.3, 8, clip, scale_x_y=stretch)


def suppressed(m: Any, least: float, per_class: int, per_image: int, background: int) -> Any:
    boxes, scores = p.concat([m[..., :2], m[..., :2] + 2 + m[..., 2:4].abs()], 2), m.transpose([0, 2, 1])
    return p._C_ops.multiclass_nms3(boxes, scores, None, least, per_class, per_image, 0.3, True, 1.0, background)


CALLS: dict[str, Callable[..., Any]] = {
    "functions": lambda x: each(p, "abs atan asinh ceil cos cosh erf exp expm1 floor round sign sin sinh square", x),
    "functions2": lambda x: [*each(p, "tan tanh trunc isnan isinf isfinite neg stanh assign", x), x**2, x**3, 2 / x],
    "positive": lambda x: each(p, "log log2 log10 log1p sqrt rsqrt reciprocal acosh", x.abs() + 1),
    "unit": lambda x: [*each(p, "asin acos atanh", x.clip(-0.9, 0.9)), x.clip(min=0), x.clip(max=x.mean())],
    "activations": lambda x: each(f, "relu relu6 gelu silu swish mish sigmoid hardswish hardsigmoid elu selu", 3 * x),
    "activations2": lambda x: each(f, "celu softplus softsign leaky_relu hardtanh log_sigmoid tanhshrink", 3 * x),
    "activations3": lambda x: [*each(f, "hardshrink softshrink thresholded_relu", x), f.gelu(x, True), f.glu(x, 1)],
    "prelu": lambda x: [f.prelu(x, w(1)), f.prelu(x, w(4)), f.prelu(last(x), w(4), "NHWC")],
    "softmax": lambda x: [*each(f, "softmax log_softmax", x, 1), f.softmax(x)],
    "dropout": lambda x: [
        f.dropout(x, 0.3, training=False, mode=m) for m in ("upscale_in_train", "downscale_in_infer")
    ],
    "arithmetic": lambda x, y: each(p, "add subtract multiply divide maximum minimum remainder", x, y[:, :1]),
    "powers": lambda x, y: [x.abs() ** y, p.add_n([x, y, x]), p.scale(x, 2, 3, False), p.scale(x, y.mean()), x * 2 - 1],
    "integers": lambda ids: [
        ids // 2,
        (ids - 3) // 2,
        (ids - 3) % 4,
        ids / 4,
        ids / (ids + 1),
        ids * 0.5,
        ids**2,
        -ids,
    ],
    "integers2": lambda ids: [p.scale(ids, 2.5, 1.5), ids.clip(1, 3), ids.clip(min=2), p.divide(ids, ids + 1)],
    "bits": lambda ids: [*each(p, "bitwise_and bitwise_or bitwise_xor bitwise_left_shift", ids, 5 - ids), ~ids],
    "comparisons": lambda x, y: each(p, "equal not_equal less_than less_equal greater_than greater_equal", x, y),
    "logic": lambda x, y: (
        [*each(p, "logical_and logical_or logical_xor", x > 0, f.relu(y) > 0), p.logical_not(f.relu(x))]
    ),
    "where": lambda x, y: [p.where(x > 0, x, y), p.where(x > 0, y[:1], 0.0), p.masked_fill(x, y > 0, -np.inf)],
    "casts": lambda x: [x.astype(dtype) for dtype in ("int32", "int64", "bool", "float64", "float16")],
    "reductions": lambda x: each(p, "sum mean max min prod amax amin logsumexp var std", x, [1, 3], keepdim=True),
    "reduce_all": lambda x: [*each(p, "sum mean max min prod logsumexp argmax argmin numel", x), (x > 0).sum()],
    "any": lambda x: each(p, "any all", x > 1, 1) + each(p, "any all", x > 1),
    "norms": lambda x: [p.norm(x, order, 1) for order in (1, 2, 3, np.inf, -np.inf, 0)] + [p.norm(x), f.normalize(x)],
    "orders": lambda x: [*each(p, "argmax argmin argsort sort cumsum", x, 2), p.cumsum(x), p.cumprod(x, 1)],
    "topk": lambda x: [p.topk(x, 2), p.topk(x, dim(x, 0), 1, largest=False), p.argmax(x, 1, True, "int32")],
    "products": lambda m: [p.matmul(m, m, False, True), p.bmm(m, m.transpose([0, 2, 1])), f.linear(m, w(6, 3), w(3))],
    "products2": lambda m: [p.dot(m[0], m[1]), p.mv(m[0], w(6)), p.addmm(w(3), m[0], w(6, 3), 0.5, 2.0)],
    "einsum": lambda m, x: [p.einsum("bik,bjk->bij", m, m), p.einsum("bchw,bhk->kcb", x, m), p.einsum("bik->ki", m)],
    "reshape": lambda x: [
        x.reshape([0, -1]),
        x.reshape([dim(x, 3), -1, 2]),
        x.reshape(p.shape(x).flip(0)),
        x.flatten(1, 2),
    ],
    "squeeze": lambda x: [x.unsqueeze([0, -1]), x[:, :1].squeeze(1), x.squeeze(1), x[:1, :1].squeeze([0, 1])],
    "joins": lambda x, y: [
        p.concat([x, y], -1),
        p.stack([x, y], 1),
        p.stack([x, y], -1),
        p.stack([dim(x, 0), dim(x, 2)]),
    ],
    "splits": lambda x: [p.split(x, 2, 1), p.split(x, [1, -1], 2), p.unbind(x, 1), p.unstack(x, 1), p.chunk(x, 4, -3)],
    "slices": lambda x: [
        x[0],
        x[:, -1],
        x[..., 1:-1],
        x[:, ::2, ::-1],
        x[:, None, 1, 2:],
        x[:, :, : dim(x, 0)],
        x[1, ::3],
    ],
    "slices2": lambda x: [x[:, dim(x, 0)], x[:, :, -2:0:-2], x[:, :, dim(x, 0) - 3], x[:, 5:]],
    "expand": lambda x: [
        x[:, :1].expand([2, -1, 3, -1, -1]),
        x[:1].expand_as(x),
        w(1).expand(p.shape(x)),
        x.tile([2, 1]),
    ],
    "moves": lambda x: [x.flip([1, 3]), x.roll([1, -2], [2, 3]), x.roll(3), p.tril(x), p.triu(x, 1)],
    "repeat": lambda x, picks: [x.repeat_interleave(2, 1), p.meshgrid(picks, p.arange(3))],
    "gather": lambda x, picks: [p.gather(x, picks, 1), p.gather(x, picks[:, None], 2), p.index_select(x, picks, 3)],
    "gather2": lambda m, ids: [p.take_along_axis(m, ids[..., None], 2), p.index_sample(m[:, 0], ids), m[:, ids[0]]],
    "gather_nd": lambda x: [p.gather_nd(x, ints([0, 1], [1, 3])), x[ints(0, 1), ints(2, 3)]],
    "scatter": lambda m: [p.scatter(m[0], ints(3, 1, 3 * add), w(3, 6), not add) for add in (0, 1)],
    "scatter2": lambda m, ids: [
        p.scatter_nd_add(m[0], ints([1], [1]), w(2, 6)),
        p.put_along_axis(m, ids[..., None], 7.0, 2),
    ],
    "set_value": lambda x, y: [assigned(x, np.s_[:, 1], 2.0), assigned(x, np.s_[..., ::2], y[..., :1])],
    "set_value2": lambda x, y: [assigned(x, np.s_[0, ::-1, 1], y[1, :, 0]), assigned(x, np.s_[:, : dim(x, 0)], 0.0)],
    "set_value3": lambda x: [
        assigned(x, np.s_[:, 1, None], x[:, :1]),
        assigned(x, np.s_[None, :, 1], x[:, 0]),
        assigned(x, np.s_[:, dim(x, 0) - 3], 1.0),
    ],
    "index_put2": lambda x: p.index_put(x, (x[:, :, 0, 0] > 0,), x[0, 0]),
    "index_put": lambda x: [p.index_put(x, (ints(0, 1), ints(2, 3)), w(1), add) for add in (False, True)],
    "selection": lambda x: [p.nonzero(x > 1), p.masked_select(x, x > 1)],
    "lookup": lambda ids: [f.embedding(ids, w(6, 3)), f.embedding(ids, w(6, 3), 2), f.one_hot(ids, 6)],
    "sequence_mask": lambda ids: [f.sequence_mask(ids), f.sequence_mask(ids, 3, "float32")],
    "fills": lambda x: [*each(p, "zeros_like ones_like", x), p.full_like(x, 3, "int32"), p.full(p.shape(x), x.mean())],
    "fills2": lambda x: [
        p.zeros([dim(x, 0), 2]),
        p.eye(3, 4),
        p.eye(dim(x, 0)),
        p.full([2], -np.inf),
        p.full([1], True, "bool"),
    ],
    "ranges": lambda x: [p.arange(dim(x, 2)), p.arange(1, dim(x, 2), 0.5, "float32"), p.linspace(0, 1, 5), x[0]],
    "triangles": lambda x: [p.tril_indices(3, 4, 1), p.triu_indices(4, 3, -1), p.shape(p.empty(p.shape(x)))],
    "random": lambda x: (
        [spread(s) for s in (p.uniform([900], min=2, max=10), p.normal(3, 2, [900]), p.randint(0, 7, [900]))] + [x[0]]
    ),
    "truncated": lambda x: [
        spread(p._C_ops.truncated_gaussian_random([900], 3.0, 1.0, 0, 1.0, 5.0, p.float32, p.CPUPlace())),
        x[0],
    ],
    "rare": lambda x, ids: [
        p.logcumsumexp(x, 1),
        p.as_real(p.as_complex(w(3, 2))),
        ids >> 1,
        ids.round(),
        p.shape(p.empty_like(x)),
    ],
    "direct": lambda x: [*each(p._C_ops, "mean_all shape", x), p._C_ops.fill(x, 2.5), p._C_ops.share_data(x)],
    "linear_v2": lambda m: p._C_ops.linear_v2(m, w(6, 3), w(3), False),
    "unfold": lambda x: [f.unfold(x, [2, 3]), f.unfold(x, [3, 2], [2, 1], [1, 0, 2, 1], [1, 2])],
    "attention": lambda m: [f.scaled_dot_product_attention(*[m.reshape([0, 0, 2, 3])] * 3, training=False)],
    "yolo_box": lambda x, y: [decoded(p.concat([x, y, x * y, x - y], 1), clip, 1 + clip / 5) for clip in (False, True)],
    "nms": lambda m: [suppressed(m, 0.1, -1, -1, -1), suppressed(m, -1, 4, 5, 0), suppressed(m, 99, 9, 9, -1)],
    "after_nms": lambda m: f.softsign(suppressed(m, 0.1, -1, 3, -1)[0]).unbind(1),
    "randperm": lambda x: [p.randperm(9).sort(), x[0]],
    "pad": lambda x: [f.pad(x, [1, 2, 3, 0], mode, 0.5) for mode in ("constant", "reflect", "replicate", "circular")],
    "pad2": lambda x, v: [
        f.pad(x, [0, 0, 1, 0, 0, 2, 1, 1]),
        f.pad(v, [1, 0, 2, 1, 0, 1], "replicate", data_format="NDHWC"),
    ],
    "conv": lambda x: [
        f.conv2d(x, w(6, 2, 3, 2), w(6), [2, 1], [1, 0, 2, 1], [1, 2], 2),
        f.conv2d(x, w(8, 1, 3, 3), groups=4),
    ],
    "conv2": lambda x: (
        [f.conv2d(x, w(2, 4, 3, 3), None, 2, "SAME", d) for d in (1, 2)]
        + [f.conv2d(last(x), w(2, 4, 3, 3), data_format="NHWC")]
    ),
    "conv1d_3d": lambda x, v: [
        f.conv1d(x[:, :, 0], w(3, 4, 3), w(3), 2, 1),
        f.conv3d(v, w(3, 2, 2, 3, 3), w(3), 1, [0, 1, 2]),
    ],
    "conv_transpose": lambda x: [
        f.conv2d_transpose(x, w(4, 3, 3, 3), w(3), 2, 1, 1),
        f.conv2d_transpose(x, w(4, 1, 2, 2), groups=4),
    ],
    "conv_transpose_same": lambda x, v: [
        f.conv2d_transpose(x, w(4, 2, 3, 4), None, 2, "SAME"),
        f.conv2d_transpose(last(x), w(4, 2, 2, 5), None, [3, 1], "SAME", data_format="NHWC"),
        f.conv3d_transpose(v, w(2, 3, 2, 3, 3), None, 2, "SAME"),
    ],
    "conv_transpose2": lambda v: f.conv3d_transpose(v, w(2, 3, 2, 2, 3), None, 2, [0, 1, 1]),
    "pool": lambda x: [*each(f, "max_pool2d avg_pool2d", x, 3, 2, 1), f.avg_pool2d(x, 3, 2, 1, exclusive=False)],
    "pool2": lambda x: (
        [
            *each(f, "max_pool2d avg_pool2d", x, 3, 2, ceil_mode=True),
            f.max_pool2d(last(x), 2, 2, "SAME", data_format="NHWC"),
        ]
    ),
    "pool_adaptive": lambda x: (
        [*each(f, "adaptive_avg_pool2d adaptive_max_pool2d", x, [3, 2]), f.adaptive_avg_pool2d(x, 1)]
    ),
    "pool_index": lambda x: f.max_pool2d(x, 2, 2, 1, return_mask=True),
    "pool_index_3d": lambda v: f.max_pool3d(v, 2, 2, 1, return_mask=True),
    "pool1d_3d": lambda m, v: each(f, "max_pool1d avg_pool1d", m, 2) + each(f, "max_pool3d avg_pool3d", v, 2),
    "layer_norm": lambda m: [f.layer_norm(m, 6, w(6), w(6)), f.layer_norm(m, 6, epsilon=1e-3)],
    "batch_norm": lambda x: f.batch_norm(last(x), w(4), w(4).abs(), w(4), w(4), data_format="NHWC"),
    "group_norm": lambda x: [
        f.group_norm(x, 2, 1e-5, w(4), w(4)),
        f.group_norm(last(x), 2, data_format="NHWC"),
        f.instance_norm(x, weight=w(4), bias=w(4)),
    ],
    "nearest": lambda x: resized(x, "nearest"),
    "scale_tensor": lambda x: [f.interpolate(x, None, w(2).abs() + 1, mode) for mode in ("nearest", "bilinear")],
    "bilinear": lambda x: resized(x, "bilinear"),
    "bilinear_corners": lambda x: resized(x, "bilinear", align_corners=True),
    "bilinear_asymmetric": lambda x: resized(x, "bilinear", align_mode=1),
    "linear_asymmetric": lambda m, v: (
        resized(m, "linear", align_mode=1, data_format="NCW") + resized(v, "trilinear", align_mode=1)
    ),
    "corners": lambda x, v: resized(x, "bicubic", align_corners=True) + resized(v, "trilinear", align_corners=True),
    "bicubic": lambda x: resized(x, "bicubic"),
    "trilinear": lambda v: resized(v, "trilinear"),
    "linear": lambda m: resized(m, "linear", data_format="NCW"),
    "resize_nhwc": lambda x: f.interpolate(x, [5, 9], mode="bilinear", data_format="NHWC"),
    "grid_sample": lambda x, y: [f.grid_sample(x, last(y[:, :2]), align_corners=corners) for corners in (False, True)],
    "shuffles": lambda x: [f.pixel_shuffle(x, 2), f.pixel_unshuffle(w(1, 2, 4, 6), 2), f.channel_shuffle(x, 2)],
    "roi_align": lambda x: p.vision.ops.roi_align(x[:2], w(3, 4).abs().cumsum(1), ints(1, 2, dtype="int32"), 2),
}
