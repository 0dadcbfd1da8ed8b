"""Saves programs with Paddle, each with two sets of inputs and Paddle's own outputs for them.

FOLDER/NAME/model.json and model.pdiparams are a program. SET/inputs.npz is by name, and SET/outputs.npz in order.
"""

import argparse
import inspect
import re
import shutil
import sys
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networks
import numpy as np
import op_calls
import paddle
import tiny_layers
from feeds import Feed


def specs(feeds: list[Feed]) -> list[Any]:
    """Leaves free the dims in which the feeds differ."""
    return [
        paddle.static.InputSpec(
            [a if a == b else None for a, b in zip(array.shape, feeds[1][name].shape, strict=True)], array.dtype, name
        )
        for name, array in feeds[0].items()
    ]


def record(folder: Path, function: Callable[..., Any], feeds: list[Feed]) -> None:
    for i, feed in enumerate(feeds):
        with paddle.no_grad():
            outputs = paddle.utils.flatten(function(*map(paddle.to_tensor, feed.values())))
        (folder / str(i)).mkdir(parents=True)
        np.savez(folder / str(i) / "inputs.npz", allow_pickle=False, **feed)
        np.savez(folder / str(i) / "outputs.npz", *(output.numpy() for output in outputs))


def save_layer(make: Callable[[], tuple[Any, list[Feed]]], folder: Path) -> None:
    layer, feeds = make()
    layer.eval()
    record(folder, layer, feeds)
    paddle.jit.save(paddle.jit.to_static(layer, specs(feeds), full_graph=True), str(folder / "model"))


def save_call(function: Callable[..., Any], folder: Path) -> None:
    feeds = [{name: feed[name] for name in inspect.signature(function).parameters} for feed in op_calls.FEEDS]
    record(folder, function, feeds)
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
            inputs = [paddle.static.data(spec.name, spec.shape, spec.dtype) for spec in specs(feeds)]
            outputs = paddle.utils.flatten(function(*inputs))
            paddle.static.save_inference_model(str(folder / "model"), inputs, outputs, paddle.static.Executor())
    finally:
        paddle.disable_static()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regexp for the names")
    parser.add_argument("--full-size", action="store_true", help="set 0 has images of the usual size, for timing")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    jobs = {f"layers/{name}": partial(save_layer, make) for name, make in tiny_layers.LAYERS.items()}
    jobs |= {f"calls/{name}": partial(save_call, function) for name, function in op_calls.CALLS.items()}
    for name in networks.FAMILIES:
        jobs[f"networks/{name}"] = partial(save_layer, partial(networks.family, name, args.full_size))
    jobs |= {f"networks/{name}": partial(save_layer, make) for name, make in networks.TEXT.items()}
    failed = []
    for name, save in jobs.items():
        if not re.search(args.only, name):
            continue
        shutil.rmtree(args.folder / name, ignore_errors=True)
        paddle.seed(1)
        try:
            with paddle.utils.unique_name.guard():
                save(args.folder / name)
        except Exception:  # the others are still worth having
            traceback.print_exc(limit=-2)
            failed.append(name)
            shutil.rmtree(args.folder / name, ignore_errors=True)
        (args.folder / name / "model.pdiparams.info").unlink(missing_ok=True)
    if failed:
        sys.exit(f"Paddle could not save {', '.join(failed)}")


if __name__ == "__main__":
    main()
