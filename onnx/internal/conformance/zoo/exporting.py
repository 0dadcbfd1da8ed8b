"""Exports PyTorch modules."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from catalog import Array, Feed

# For each input, the names of its free dims by axis.
FreeDims = dict[str, dict[int, str]]


def settle_batch_norms(network: Any, batch: Array) -> Any:
    """Sets a seeded network's statistics from data. With the initial ones, its activations fade to nothing."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, 0.0, 0.2)
            layer.train()
        else:
            layer.training = False
    with torch.no_grad():
        network(torch.from_numpy(batch))
    return network.eval()


class Positional(torch.nn.Module):  # type: ignore[misc]
    """Gives a function of a network's inputs the form that both exporters take."""

    def __init__(self, network: Any, call: Any) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *inputs: Any) -> Any:
        return self.call(self.network, *inputs)


def export(
    path: Path,
    network: Any,
    example: Feed,
    free: FreeDims,
    outputs: Sequence[str],
    dynamo: bool,
    call: Any = lambda network, *inputs: network(*inputs),
) -> None:
    """No free dim of the example may be 1, which the new exporter takes for fixed."""
    module = Positional(network, call).eval()
    inputs = tuple(torch.from_numpy(array) for array in example.values())
    options: dict[str, Any] = {"dynamic_axes": free, "opset_version": 17}
    if dynamo:
        shapes = tuple(dict.fromkeys(free.get(name, {}), torch.export.Dim.DYNAMIC) for name in example)
        options = {"dynamic_shapes": (shapes,), "verbose": False}
    with torch.no_grad():
        torch.onnx.export(
            module, inputs, path, input_names=list(example), output_names=list(outputs), dynamo=dynamo, **options
        )
