"""What a family's module needs to describe seeded random nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Rng = np.random.Generator


@dataclass
class Case:
    """A graph and its inputs. ONNX Runtime gives the outputs."""

    nodes: list[Any]
    inputs: dict[str, Array]
    outputs: list[str]
    opset: int
    constants: dict[str, Array] = field(default_factory=dict)
    functions: list[Any] = field(default_factory=list)
    rtol: float = 1e-4
    atol: float = 1e-5

    def model(self) -> Any:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        constants = [numpy_helper.from_array(x, name) for name, x in self.constants.items()]
        opsets = {"": self.opset} | {n.domain: 1 for n in self.nodes if n.domain}
        return helper.make_model(
            helper.make_graph(self.nodes, "case", inputs, outputs, constants),
            opset_imports=[helper.make_opsetid(*pair) for pair in opsets.items()],
            functions=self.functions,
            ir_version=10,
        )


Draw = Callable[[Rng], Case]
DRAWS: list[Draw] = []


def draws(function: Draw) -> Draw:
    """Registers a function that draws one case each time it is called."""
    DRAWS.append(function)
    return function


def node(
    op: str,
    opset: int,
    inputs: Sequence[Any],
    *,
    outputs: int = 1,
    constant: Sequence[int] = (),
    domain: str = "",
    rtol: float = Case.rtol,
    atol: float = Case.atol,
    **attributes: Any,
) -> Case:
    """One node. An input or attribute of None is absent. The inputs listed in constant become initializers."""
    names = ["" if x is None else f"in{i}" for i, x in enumerate(inputs)]
    given = {i: np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    results = [f"out{i}" for i in range(outputs)]
    made = helper.make_node(op, names, results, domain=domain)
    for name, value in attributes.items():
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if value is not None:
            kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
            made.attribute.append(helper.make_attribute(name, value, attr_type=kind))
    variables = {names[i]: x for i, x in given.items() if i not in constant}
    constants = {names[i]: x for i, x in given.items() if i in constant}
    return Case([made], variables, results, opset, constants, rtol=rtol, atol=atol)


def pick(rng: Rng, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def shape(rng: Rng, least_rank: int = 0, most_rank: int = 4, least_dim: int = 1, most_dim: int = 5) -> list[int]:
    rank = rng.integers(least_rank, most_rank + 1)
    return [int(dim) for dim in rng.integers(least_dim, most_dim + 1, rank)]


def tensor(rng: Rng, dims: Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """Normal floats, small integers, or bools."""
    kind = np.dtype(dtype).kind
    if kind == "f":
        return np.asarray(rng.standard_normal(dims), dtype)
    return np.asarray(rng.integers(-9 if kind == "i" else 0, 2 if kind == "b" else 10, dims), dtype)
