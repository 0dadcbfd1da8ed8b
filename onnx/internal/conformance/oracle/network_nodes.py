"""Convolutions, pools, resampling, norms and recurrent layers."""

from math import prod
from typing import Any

import numpy as np
from nodes import Array, Case, Rng, draws, node, pick, shape, tensor
from onnx import helper

RUNTIME = "com.microsoft"


def each(rng: Rng, count: int, low: int, high: int) -> list[int]:
    return [int(v) for v in rng.integers(low, high + 1, count)]


def maybe(rng: Rng, value: Any) -> Any:
    return pick(rng, None, value)


def window(rng: Rng, dilated: bool = True, most_axes: int = 3) -> tuple[list[int], dict[str, Any]]:
    """An image's size, and the attributes of a window that fits it."""
    axes = int(rng.integers(1, most_axes + 1))
    taps, auto = each(rng, axes, 1, 4), pick(rng, None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    same = auto in ("SAME_UPPER", "SAME_LOWER")
    # With SAME, ONNX Runtime ignores a pool's dilations, and crops where a stride is longer than the window.
    dilations = maybe(rng, each(rng, axes, 1, 2)) if dilated and not same else None
    strides = [int(rng.integers(1, (k if same else 3) + 1)) for k in taps]
    size = [(k - 1) * d + 1 + int(rng.integers(5)) for k, d in zip(taps, dilations or [1] * axes, strict=True)]
    pads = None if auto else maybe(rng, [int(rng.integers(k)) for k in taps * 2])
    return size, {
        "kernel_shape": taps,
        "strides": maybe(rng, strides),
        "dilations": dilations,
        "pads": pads,
        "auto_pad": auto,
    }


def convolution(rng: Rng) -> tuple[list[Any], dict[str, Any]]:
    (size, attributes), groups, (each_in, each_out) = window(rng), pick(rng, 1, 1, 2, 3), each(rng, 2, 1, 3)
    x = tensor(rng, [pick(rng, 1, 2), groups * each_in, *size])
    filters = tensor(rng, [groups * each_out, each_in, *attributes["kernel_shape"]])
    attributes |= {"group": groups, "kernel_shape": maybe(rng, attributes["kernel_shape"])}
    return [x, filters, maybe(rng, tensor(rng, [groups * each_out]))], attributes


@draws
def conv(rng: Rng) -> Case:
    inputs, attributes = convolution(rng)
    return node("Conv", pick(rng, 7, 11, 22), inputs, **attributes)


@draws
def fused_conv(rng: Rng) -> Case:
    inputs, attributes = convolution(rng)
    name, params = pick(
        rng, ("Relu", None), ("Sigmoid", None), ("Tanh", None), ("LeakyRelu", [0.1]), ("Clip", [0.0, 2.0])
    )
    return node("FusedConv", 17, inputs, domain=RUNTIME, activation=name, activation_params=params, **attributes)


@draws
def conv_transpose(rng: Rng) -> Case:
    (size, attributes), groups, (each_in, each_out) = window(rng), pick(rng, 1, 2), each(rng, 2, 1, 3)
    strides = attributes["strides"] = each(rng, len(size), 1, 3)
    if attributes["pads"] is None and attributes["auto_pad"] != "VALID":
        attributes["output_shape"] = maybe(
            rng, [n * s - int(rng.integers(s)) for n, s in zip(size, strides, strict=True)]
        )
    x = tensor(rng, [pick(rng, 1, 2), groups * each_in, *size])
    filters = tensor(rng, [groups * each_in, each_out, *attributes["kernel_shape"]])
    extra = maybe(rng, [int(rng.integers(s)) for s in strides])
    inputs = [x, filters, maybe(rng, tensor(rng, [groups * each_out]))]
    return node("ConvTranspose", pick(rng, 11, 22), inputs, group=groups, output_padding=extra, **attributes)


@draws
def deform_conv(rng: Rng) -> Case:
    taps, strides, dilations, pads = each(rng, 2, 1, 3), each(rng, 2, 1, 2), each(rng, 2, 1, 2), each(rng, 4, 0, 2)
    size, groups, offset_groups = each(rng, 2, 5, 7), pick(rng, 1, 2), pick(rng, 1, 2, 4)
    places = [(size[i] + pads[i] + pads[i + 2] - (taps[i] - 1) * dilations[i] - 1) // strides[i] + 1 for i in range(2)]
    inputs = [
        tensor(rng, [2, 4, *size]),
        tensor(rng, [6, 4 // groups, *taps]),
        tensor(rng, [2, offset_groups * prod(taps) * 2, *places]),
        maybe(rng, tensor(rng, [6])),
        maybe(rng, tensor(rng, [2, offset_groups * prod(taps), *places])),
    ]
    attributes: dict[str, Any] = {
        "strides": strides,
        "dilations": dilations,
        "pads": pads,
        "offset_group": offset_groups,
    }
    return node("DeformConv", pick(rng, 19, 22), inputs, group=groups, atol=1e-4, **attributes)


@draws
def col2im(rng: Rng) -> Case:
    axes = pick(rng, 1, 2, 3)
    size, taps, pads = each(rng, axes, 5, 7), each(rng, axes, 1, 3), each(rng, 2 * axes, 0, 2)
    # ONNX Runtime gets dilations right only with two axes.
    strides, dilations = each(rng, axes, 1, 3), each(rng, axes, 1, 2 if axes == 2 else 1)
    room = np.add(size, pads[:axes]) + pads[axes:] - np.multiply(np.subtract(taps, 1), dilations) - 1
    x = tensor(rng, [2, 2 * prod(taps), prod(room // strides + 1)])
    return node("Col2Im", 18, [x, size, taps], strides=strides, dilations=dilations, pads=pads)


@draws
def max_pool(rng: Rng) -> Case:
    opset = pick(rng, 7, 8, 10, 12, 22)
    size, attributes = window(rng, dilated=opset >= 10)
    x = tensor(rng, [2, 2, *size], pick(rng, np.float32, np.int8, np.uint8) if opset >= 12 else np.float32)
    if opset >= 10:
        attributes["ceil_mode"] = maybe(rng, 1)
    if opset >= 8 and x.dtype == np.float32 and rng.integers(2):
        return node("MaxPool", opset, [x], outputs=2, storage_order=maybe(rng, 1), **attributes)
    return node("MaxPool", opset, [x], **attributes)


@draws
def average_pool(rng: Rng) -> Case:
    opset = pick(rng, 7, 10, 11, 19, 22)
    size, attributes = window(rng, dilated=opset >= 19)
    attributes |= {"count_include_pad": maybe(rng, 1), "ceil_mode": maybe(rng, 1) if opset >= 10 else None}
    return node("AveragePool", opset, [tensor(rng, [2, 2, *size])], **attributes)


@draws
def lp_pool(rng: Rng) -> Case:
    opset = pick(rng, 7, 11, 18)
    size, attributes = window(rng, dilated=opset >= 18)
    attributes |= {"p": pick(rng, None, 1, 3), "ceil_mode": maybe(rng, 1) if opset >= 18 else None}
    return node("LpPool", opset, [tensor(rng, [2, 2, *size])], **attributes)


@draws
def global_pool(rng: Rng) -> Case:
    return node(pick(rng, "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), 17, [tensor(rng, shape(rng, 3, 5))])


@draws
def max_unpool(rng: Rng) -> Case:
    x = tensor(rng, [2, 2, *(2 * n + pick(rng, 0, 1) for n in shape(rng, 1, 3, 1, 3))])
    attributes: dict[str, Any] = {"kernel_shape": [2] * (x.ndim - 2), "strides": [2] * (x.ndim - 2)}
    pool = helper.make_node("MaxPool", ["x"], ["y", "where"], **attributes)
    unpool = helper.make_node("MaxUnpool", ["y", "where", "size"], ["z"], **attributes)
    return Case([pool, unpool], {"x": x}, ["z"], 11, {"size": np.array(x.shape)})


def scales_for(rng: Rng, count: int, least: float = 0) -> Array:
    choices = [s for s in (0.4, 0.5, 0.6, 0.7, 1, 1.25, 1.7, 2, 3) if s >= least]
    return np.array([pick(rng, *choices) for _ in range(count)], np.float32)


@draws
def upsample(rng: Rng) -> Case:
    (op, opset), mode = pick(rng, ("Upsample", 7), ("Upsample", 9), ("Resize", 10)), pick(rng, None, "linear")
    x = tensor(rng, [1, 2, *each(rng, 2, 3, 8)])
    scales = np.concatenate([np.ones(2, np.float32), scales_for(rng, 2, least=op == "Upsample")])
    return node(op, opset, [x], mode=mode, scales=scales) if opset == 7 else node(op, opset, [x, scales], mode=mode)


@draws
def resize(rng: Rng) -> Case:
    opset, mode = pick(rng, 11, 13, 18, 20), pick(rng, "nearest", "linear", "cubic")
    count = 2 if mode == "cubic" else pick(rng, 1, 2, 3)
    x = tensor(
        rng, [1, 2, *each(rng, count, 3, 9)], pick(rng, np.float32, np.uint8) if mode == "nearest" else np.float32
    )
    modes = [None, "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    modes += {11: ["tf_half_pixel_for_nn"], 20: ["half_pixel_symmetric"]}.get(opset, [])
    attributes: dict[str, Any] = {
        "coordinate_transformation_mode": pick(rng, *modes),
        "nearest_mode": pick(rng, None, "round_prefer_ceil", "floor", "ceil"),
        "cubic_coeff_a": maybe(rng, -0.5),
        "exclude_outside": maybe(rng, 1) if mode == "cubic" else None,
        "extrapolation_value": maybe(rng, 7.0),
    }
    kept = [1, 2]
    if opset >= 18 and rng.integers(2):
        kept, attributes["axes"] = [], list(range(2, 2 + count))
    if opset >= 18 and mode != "nearest":
        attributes["antialias"] = maybe(rng, 1)
    nothing = np.zeros(0, np.float32) if opset == 11 else None
    roi, scales, sizes = nothing, nothing, None
    if attributes["coordinate_transformation_mode"] == "tf_crop_and_resize":
        starts, ends = rng.uniform(-0.2, 0.4, count), rng.uniform(0.6, 1.2, count)
        roi = np.concatenate([np.zeros(len(kept)), starts, np.ones(len(kept)), ends]).astype(np.float32)
    # ONNX Runtime leaves alone an axis whose length stays, whatever the scale and the crop, so each changes.
    if rng.integers(2):
        factors = scales_for(rng, count)
        factors[(factors >= 1) & (factors < 1.5)] = 1.5
        scales = np.concatenate([np.ones(len(kept), np.float32), factors])
    else:
        sizes = np.array(kept + [pick(rng, *(m for m in range(1, 20) if m != n)) for n in x.shape[2:]])
        if not kept:
            attributes["keep_aspect_ratio_policy"] = pick(rng, None, "not_larger", "not_smaller")
    return node("Resize", opset, [x, roi, scales, sizes], mode=mode, atol=1e-4, **attributes)


@draws
def grid_sample(rng: Rng) -> Case:
    opset, axes = pick(rng, (16, 2), (20, 2), (22, 3))
    mode = pick(rng, None, "nearest", "bicubic" if opset == 16 else "cubic" if axes == 2 else "linear")
    inputs = [tensor(rng, [2, 2, *each(rng, axes, 2, 5)]), tensor(rng, [2, *each(rng, axes, 1, 4), axes])]
    padding = pick(rng, None, "border", "reflection")
    return node("GridSample", opset, inputs, mode=mode, padding_mode=padding, align_corners=maybe(rng, 1))


@draws
def affine_grid(rng: Rng) -> Case:
    axes = pick(rng, 2, 3)
    inputs = [tensor(rng, [2, axes, axes + 1]), [2, 3, *each(rng, axes, 2, 5)]]
    return node("AffineGrid", 20, inputs, align_corners=maybe(rng, 1))


@draws
def roi_align(rng: Rng) -> Case:
    opset, count = pick(rng, 10, 16), pick(rng, 0, 1, 4)
    boxes = np.cumsum(rng.uniform(0, 9, [count, 2, 2]), 1).reshape(count, 4).astype(np.float32) - 2
    attributes: dict[str, Any] = {
        "mode": maybe(rng, "max"),
        "output_height": maybe(rng, 3),
        "output_width": maybe(rng, 2),
        "sampling_ratio": maybe(rng, 2),
        "spatial_scale": maybe(rng, 0.5),
        "coordinate_transformation_mode": maybe(rng, "output_half_pixel") if opset >= 16 else None,
    }
    return node("RoiAlign", opset, [tensor(rng, [2, 3, 8, 9]), boxes, rng.integers(0, 2, count)], **attributes)


@draws
def batch_norm(rng: Rng) -> Case:
    opset, dims = pick(rng, 7, 9, 14, 15), shape(rng, 2, 6, 2, 3)
    spatial = maybe(rng, 0) if opset == 7 else None
    scale, bias, mean, deviation = (tensor(rng, dims[1:] if spatial == 0 else dims[1:2]) for _ in range(4))
    inputs = [tensor(rng, dims), scale, bias, mean, deviation**2 + 0.1]
    if opset >= 14 and rng.integers(2):
        return node(
            "BatchNormalization", opset, inputs, outputs=3, training_mode=1, momentum=maybe(rng, 0.7), atol=1e-4
        )
    return node("BatchNormalization", opset, inputs, spatial=spatial, epsilon=maybe(rng, 0.1))


@draws
def layer_norm(rng: Rng) -> Case:
    dims = [*shape(rng, 0, 3), 5]
    axis = int(rng.integers(-len(dims), len(dims)))
    scale, bias = (tensor(rng, pick(rng, dims[axis:], dims[axis:], dims[-1:], [1], dims)) for _ in range(2))
    attributes: dict[str, Any] = {"axis": axis, "epsilon": maybe(rng, 0.1)}
    op, opset, outputs = pick(
        rng, ("LayerNormalization", 17, 3), ("RMSNormalization", 23, 1), ("SimplifiedLayerNormalization", 14, 2)
    )
    inputs = [tensor(rng, dims), scale] + [maybe(rng, bias)] * (opset == 17)
    return node(op, opset, inputs, outputs=pick(rng, 1, outputs), **attributes)


@draws
def plane_norm(rng: Rng) -> Case:
    inputs = [tensor(rng, [2, 6, *shape(rng, 1, 3, 3)]), tensor(rng, [6]), tensor(rng, [6])]
    if rng.integers(2):
        return node("InstanceNormalization", pick(rng, 7, 22), inputs, epsilon=maybe(rng, 0.1), atol=1e-4)
    return node("GroupNormalization", 21, inputs, num_groups=pick(rng, 1, 2, 3, 6), atol=1e-4)


@draws
def other_norm(rng: Rng) -> Case:
    x = tensor(rng, shape(rng, 4, 4, 2))
    x[0, 0] = 0
    case: Case = pick(
        rng,
        node(
            "LRN", 13, [x], size=pick(rng, 1, 3, 5), alpha=maybe(rng, 0.5), beta=maybe(rng, 0.4), bias=maybe(rng, 2.0)
        ),
        node("LpNormalization", 13, [x], p=maybe(rng, 1), axis=pick(rng, None, 0, 1, -2)),
        node("MeanVarianceNormalization", pick(rng, 9, 13), [x], axes=maybe(rng, [0, 1, 2])),
    )
    return case


@draws
def skip_norm(rng: Rng) -> Case:
    x, (scale, shift, bias) = tensor(rng, [2, 3, 8]), tensor(rng, [3, 8])
    skip = tensor(rng, pick(rng, [2, 3, 8], [1, 3, 8], [3, 8]))
    op, between = pick(rng, ("SkipLayerNormalization", [maybe(rng, shift)]), ("SkipSimplifiedLayerNormalization", []))
    inputs = [x, skip, scale, *between, maybe(rng, bias)]
    case = node(op, 17, inputs, outputs=4, domain=RUNTIME, epsilon=maybe(rng, 0.1))
    case.nodes[0].output[1:3] = ["", ""]
    del case.outputs[1:3]
    return case


@draws
def embed_norm(rng: Rng) -> Case:
    ids, segments, positions = rng.integers(0, 5, [3, 2, 4]).astype(np.int32)
    (words, places, kinds), (scale, bias) = tensor(rng, [3, 5, 8]), tensor(rng, [2, 8])
    segments, kinds = pick(rng, (segments, kinds), (None, None))
    mask = maybe(rng, (np.arange(4) < rng.integers(1, 5, [2, 1])).astype(np.int32))
    inputs = [ids, segments, words, places, kinds, scale, bias, mask, maybe(rng, positions)]
    return node("EmbedLayerNormalization", 17, inputs, outputs=pick(rng, 2, 3), domain=RUNTIME, epsilon=1e-5)


@draws
def recurrent(rng: Rng) -> Case:
    op, gates, functions = pick(rng, ("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    steps, batch, width, hidden = each(rng, 4, 1, 5)
    direction = pick(rng, None, "reverse", "bidirectional")
    count, states = 1 + (direction == "bidirectional"), 1 + (op == "LSTM")
    inputs = [
        tensor(rng, [steps, batch, width]),
        tensor(rng, [count, gates * hidden, width]),
        tensor(rng, [count, gates * hidden, hidden]) / 2,
        maybe(rng, tensor(rng, [count, 2 * gates * hidden])),
        maybe(rng, rng.integers(0, steps + 1, batch).astype(np.int32)),
        *(maybe(rng, tensor(rng, [count, batch, hidden])) for _ in range(states)),
    ]
    attributes: dict[str, Any] = {"hidden_size": hidden, "direction": direction, "clip": maybe(rng, 0.8)}
    if op == "LSTM":
        inputs.append(maybe(rng, tensor(rng, [count, 3 * hidden])))
        attributes["input_forget"] = maybe(rng, 1)
    if op == "GRU":
        attributes["linear_before_reset"] = maybe(rng, 1)
    if rng.integers(2):
        # For RNN, ONNX Runtime gives each direction an alpha and a beta, needed or not.
        names = ["HardSigmoid", "ScaledTanh", "Affine"]
        names += ["Relu", "Tanh", "Sigmoid", "LeakyRelu", "Elu", "Softsign", "Softplus"] * (op != "RNN")
        attributes["activations"] = [pick(rng, *names) for _ in range(count * functions)]
        attributes["activation_alpha"], attributes["activation_beta"] = rng.uniform(0.1, 0.6, [2, count * functions])
    return node(op, pick(rng, 7, 14, 22), inputs, outputs=1 + states, rtol=1e-3, atol=1e-4, **attributes)


@draws
def matmul_bnb4(rng: Rng) -> Case:
    depth, width, block = int(rng.integers(1, 40)), int(rng.integers(1, 9)), pick(rng, 16, 32, 64)
    codes = rng.integers(256, size=(depth * width + 1) // 2, dtype=np.uint8)
    inputs = [tensor(rng, [2, 3, depth]), codes, tensor(rng, [-(-depth * width // block)])]
    attributes = {"K": depth, "N": width, "block_size": block, "quant_type": pick(rng, 0, 1)}
    return node("MatMulBnb4", 17, inputs, domain=RUNTIME, **attributes)
