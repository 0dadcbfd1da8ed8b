"""Control flow and sequences."""

from typing import Any

import numpy as np
from nodes import Array, Case, Rng, draws, pick, shape, tensor
from onnx import TensorProto, helper

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


def op(kind: str, inputs: str, outputs: str, **attributes: Any) -> Any:
    names = ["" if name == "_" else name for name in inputs.split()]
    return helper.make_node(kind, names, outputs.split(), **attributes)


def typed(name: str, element: int = FLOAT, dims: list[int] | None = None) -> Any:
    return helper.make_tensor_value_info(name, element, dims)


def graph(nodes: list[Any], inputs: list[Any], outputs: list[Any]) -> Any:
    return helper.make_graph(nodes, "body", inputs, outputs)


def counters() -> list[Any]:
    return [typed("turn", INT64, []), typed("go", BOOL, [])]


def bits(rng: Rng, count: int) -> list[int]:
    return [int(bit) for bit in rng.integers(2, size=count)]


@draws
def loop_with_branches(rng: Rng) -> Case:
    dims = shape(rng, 0, 3)
    early = graph([op("Add", "v x", "sum")], [], [typed("sum")])
    late = graph([op("Mul", "v x", "product")], [], [typed("product")])
    steps = [
        op("Less", "turn switch", "is_early"),
        op("If", "is_early", "next", then_branch=early, else_branch=late),
        op("Less", "turn last", "again"),
        op("Neg", "next", "row"),
    ]
    body = graph(steps, [*counters(), typed("v")], [typed("again", BOOL, []), typed("next"), typed("row")])
    inputs: dict[str, Array] = {"x": tensor(rng, dims), "start": tensor(rng, dims)}
    inputs |= {name: np.asarray(rng.integers(1, 5)) for name in ("switch", "last", "trips")}
    inputs["first"] = np.asarray(True)
    limits = pick(rng, "trips first", "trips _", "_ first")
    loop = op("Loop", f"{limits} start", "final rows", body=body)
    return Case([loop], inputs, ["final", "rows"], pick(rng, 11, 13, 16, 21))


def running_sum() -> Any:
    steps = [op("Mul", "a b", "product"), op("Add", "state product", "next"), op("Neg", "next", "row")]
    return graph(steps, [typed("state"), typed("a"), typed("b")], [typed("next"), typed("row")])


@draws
def scan(rng: Rng) -> Case:
    dims, turns = shape(rng, 0, 3), int(rng.integers(1, 5))
    axes = [int(axis) for axis in rng.integers(-len(dims) - 1, len(dims) + 1, 3)]
    inputs = {"start": tensor(rng, dims)}
    for name, axis in zip("xy", axes, strict=False):
        inputs[name] = np.stack([tensor(rng, dims) for _ in range(turns)], axis)
    made = op(
        "Scan",
        "start x y",
        "final rows",
        body=running_sum(),
        num_scan_inputs=2,
        scan_input_axes=axes[:2],
        scan_output_axes=axes[2:],
        scan_input_directions=bits(rng, 2),
        scan_output_directions=bits(rng, 1),
    )
    return Case([made], inputs, ["final", "rows"], pick(rng, 11, 16, 21))


@draws
def batched_scan(rng: Rng) -> Case:
    batch, turns, width = shape(rng, 3, 3)
    inputs = {name: tensor(rng, [batch, turns, width]) for name in "xy"}
    inputs |= {"start": tensor(rng, [batch, width]), "lengths": rng.integers(1, turns + 1, batch)}
    names = pick(rng, "lengths", "_") + " start x y"
    made = op("Scan", names, "final rows", body=running_sum(), num_scan_inputs=2, directions=bits(rng, 2))
    return Case([made], inputs, ["final", "rows"], 8)


@draws
def edited_sequence(rng: Rng) -> Case:
    dims = shape(rng, 1, 3, least_dim=2)
    axis = int(rng.integers(-len(dims), len(dims)))
    size = int(rng.integers(1, dims[axis] + 1))
    length = -(-dims[axis] // size)
    inputs = {
        "x": tensor(rng, dims),
        "size": np.asarray(size),
        "trips": np.asarray(rng.integers(3)),
        "here": np.asarray(rng.integers(-length, length + 1)),
        "there": np.asarray(rng.integers(-length, length)),
    }
    so_far, longer = (helper.make_tensor_sequence_value_info(name, FLOAT, None) for name in ("so_far", "longer"))
    steps = [
        op("SequenceAt", "so_far there", "item"),
        op("Neg", "item", "negated"),
        op("SequenceInsert", "so_far negated " + pick(rng, "here", ""), "longer"),
        op("Identity", "go", "again"),
    ]
    nodes = [
        op("SplitToSequence", "x size", "parts", axis=axis),
        op("Loop", "trips _ parts", "grown", body=graph(steps, [*counters(), so_far], [typed("again", BOOL), longer])),
        op("SequenceInsert", "grown x here", "inserted"),
        op("SequenceErase", "inserted " + pick(rng, "there", ""), "erased"),
        op("SequenceLength", "erased", "length"),
        op("ConcatFromSequence", "erased", "joined", axis=axis),
    ]
    return Case(nodes, inputs, ["length", "joined"], pick(rng, 13, 17))
