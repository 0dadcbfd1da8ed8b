"""Attention and rotary embeddings, the standard's and ONNX Runtime's."""

from typing import Any

import numpy as np
from network_nodes import RUNTIME, each, maybe
from nodes import Array, Case, Rng, draws, node, pick, tensor
from quantized_nodes import quantity, scales, weights


@draws
def attention(rng: Rng) -> Case:
    opset, (batch, shared, group), (queries, keys) = pick(rng, 23, 24, 25), each(rng, 3, 1, 2), each(rng, 2, 1, 4)
    heads, past, flat = shared * group, pick(rng, 0, 0, 3), rng.integers(2)
    if past and queries == 1:  # ONNX Runtime takes that for a step of decoding, and hides no key
        keys = 1
    inputs: list[Any] = [
        tensor(rng, [batch, tokens, count * dim] if flat else [batch, count, tokens, dim])
        for tokens, count, dim in ((queries, heads, 4), (keys, shared, 4), (keys, shared, 6))
    ]
    mask = tensor(rng, [*pick(rng, [], [1, 1], [batch, 1], [batch, heads]), queries, past + keys])
    inputs.append(pick(rng, None, mask, (mask > 0) | (np.arange(past + keys) == 0)))
    inputs += [tensor(rng, [batch, shared, past, dim]) if past else None for dim in (4, 6)]
    if opset >= 24 and not past:
        inputs.append(maybe(rng, rng.integers(1, keys + 1, batch)))
    attributes: dict[str, Any] = {"is_causal": maybe(rng, 1), "scale": maybe(rng, 0.3), "softcap": maybe(rng, 1.5)}
    if flat:
        attributes |= {"q_num_heads": heads, "kv_num_heads": shared}
    if opset >= 25:
        attributes["left_window_size"] = pick(rng, None, 0, 2)
        attributes["right_window_size"] = None if attributes["is_causal"] else pick(rng, None, 0, 1)
    outputs = pick(rng, 3, 4) if past else 1
    return node("Attention", opset, inputs, outputs=outputs, qk_matmul_output_mode=maybe(rng, 3), **attributes)


@draws
def rotary(rng: Rng) -> Case:
    (batch, tokens, heads), width = each(rng, 3, 1, 3), pick(rng, None, 4, 8)
    x = tensor(rng, pick(rng, [batch, heads, tokens, 8], [batch, tokens, heads * 8]))
    (cos, sin), positions = tensor(rng, [2, 9, (width or 8) // 2]), rng.integers(0, 9, [batch, tokens])
    attributes: dict[str, Any] = {"interleaved": maybe(rng, 1), "rotary_embedding_dim": width, "num_heads": heads}
    if rng.integers(2):
        inputs = pick(rng, [x, cos, sin, positions], [x, cos[positions], sin[positions]])
        return node("RotaryEmbedding", 23, inputs, **attributes)
    if width is None:
        attributes["num_heads"] = maybe(rng, heads)
    return node("RotaryEmbedding", 17, [x, pick(rng, positions, [2]), cos, sin], domain=RUNTIME, **attributes)


def key_mask(rng: Rng, batch: int, queries: int, keys: int, starts: bool) -> Array | None:
    """Each form keeps the first key, or has a penalty small enough for float32 to keep the scores beside it."""
    ends = rng.integers(1, keys + 1, batch)
    flags = [(rng.random(dims) < 0.6) | (np.arange(keys) == 0) for dims in ([batch, keys], [batch, queries, keys])]
    mask = pick(rng, None, ends, *flags, *[np.concatenate([ends, ends // 2])] * starts)
    return None if mask is None else np.asarray(mask, np.int32)


@draws
def projected_attention(rng: Rng) -> Case:
    (batch, tokens, heads), past, causal = each(rng, 3, 1, 3), pick(rng, 0, 2), maybe(rng, 1)
    sizes = [4 * heads, 4 * heads, (4 if past else pick(rng, 4, 2)) * heads]
    mask = key_mask(rng, batch, tokens, past + tokens, starts=not causal)
    cache = tensor(rng, [2, batch, heads, past, 4]) if past else None
    attributes: dict[str, Any] = {"num_heads": heads, "unidirectional": causal, "outputs": 1 + bool(past)}
    if sizes[2] == sizes[0] and rng.integers(3) == 0:
        x, scale, zero = quantity(rng, [batch, tokens, 5], np.uint8)
        inputs = [x, weights(rng, [5, sum(sizes)]), tensor(rng, [sum(sizes)]), scale, scales(rng, size=0.002)]
        return node("QAttention", 17, [*inputs, mask, zero, weights(rng, []), cache], domain=RUNTIME, **attributes)
    inputs = [tensor(rng, [batch, tokens, 5]), tensor(rng, [5, sum(sizes)]) / 2, tensor(rng, [sum(sizes)]), mask, cache]
    inputs.append(None if past else maybe(rng, tensor(rng, [pick(rng, 1, batch), heads, tokens, tokens])))
    attributes |= {"qkv_hidden_sizes": maybe(rng, sizes) if sizes[2] == sizes[0] else sizes, "scale": maybe(rng, 0.3)}
    return node("Attention", 17, inputs, domain=RUNTIME, **attributes)


@draws
def multi_head_attention(rng: Rng) -> Case:
    (batch, queries, heads), past, causal = each(rng, 3, 1, 3), pick(rng, 0, 2), maybe(rng, 1)
    keys, cached = queries if causal or past else 4, not past and not causal and rng.integers(2)
    inputs: list[Any] = [tensor(rng, [batch, queries, 4 * heads])]
    inputs += [tensor(rng, [batch, heads, keys, 4] if cached else [batch, keys, 4 * heads]) for _ in range(2)]
    inputs += [maybe(rng, tensor(rng, [12 * heads])), key_mask(rng, batch, queries, past + keys, starts=False)]
    inputs.append(maybe(rng, tensor(rng, [1, heads, queries, past + keys])))
    inputs += [tensor(rng, [batch, heads, past, 4]) for _ in range(2 if past else 0)]
    attributes: dict[str, Any] = {"num_heads": heads, "unidirectional": causal, "scale": maybe(rng, 0.3)}
    return node("MultiHeadAttention", 17, inputs, outputs=3 if past else 1, domain=RUNTIME, **attributes)


@draws
def group_query_attention(rng: Rng) -> Case:
    (shared, group), dim = each(rng, 2, 1, 2), 16
    heads, (batch, tokens, past) = shared * group, pick(rng, (2, 3, 0), (2, 1, 4), (1, 3, 2))
    lengths = np.full(batch, past + tokens)
    if past and batch > 1:
        lengths[0] -= pick(rng, 0, 2)
    room = past + pick(rng, 0, 0, 5)
    caches = tensor(rng, [2, batch, shared, room, dim]) * (
        np.arange(room)[:, None] < (lengths - tokens)[:, None, None, None]
    )
    parts = [tensor(rng, [batch, tokens, count * dim]) for count in (heads, shared, shared)]
    inputs = pick(rng, parts, [np.concatenate(parts, 2), None, None])
    inputs = [*inputs, *caches, (lengths - 1).astype(np.int32), np.int32(past + tokens)]
    rotate = maybe(rng, 1)
    inputs += list(tensor(rng, [2, 12, dim // 2]) / 2) if rotate else [None, None]
    inputs += [
        None,
        maybe(rng, tensor(rng, [1, heads, tokens, past + tokens])),
        pick(rng, None, None, tensor(rng, [heads])),
    ]
    attributes: dict[str, Any] = {
        "num_heads": heads,
        "kv_num_heads": shared,
        "do_rotary": rotate,
        "rotary_interleaved": maybe(rng, 1),
        "scale": maybe(rng, 0.3),
        "softcap": pick(rng, None, None, 1.5),
        "smooth_softmax": pick(rng, None, None, 1),
        "local_window_size": pick(rng, None, -1, 2),
    }
    return node("GroupQueryAttention", 17, inputs, outputs=3, domain=RUNTIME, **attributes)
