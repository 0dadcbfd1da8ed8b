"""Makes an op's own cases in the Paddle op of the same name. This serves the ops that have no maker."""

import base64
import json
import sys
from collections.abc import Container, Iterator
from itertools import groupby
from typing import Any

import numpy as np
from arrays import Array
from calls import Call, attempt
from paddle import _C_ops as phi


def tensor(listed: dict[str, Any]) -> Array:
    values = np.frombuffer(base64.b64decode(listed["data"]), listed["dtype"])
    return Array(listed["dtype"], values.reshape(listed["shape"]))


def attribute(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return float(text) if text in ("inf", "-inf", "nan") else text


def call_of(case: dict[str, Any]) -> Call:
    args: list[Any] = []
    for members, is_list in zip(case["inputs"], case["lists"], strict=True):
        tensors = tuple(tensor(member) for member in members)
        args.append(tensors if is_list else next(iter(tensors), None))
    args += [attribute(text) for text in case["attrs"]]
    return Call(
        lambda **given: getattr(phi, case["op"])(*(given.get(str(i)) for i in range(len(args)))),
        **{str(i): value for i, value in enumerate(args)},
    )


def records(path: str, made: Container[str], count: int) -> Iterator[dict[str, Any]]:
    """A refusal is not recorded, since it may only mean that Paddle takes other arguments."""
    with open(path, encoding="utf-8") as file:
        listed = json.load(file)
    for op, cases in groupby(listed, lambda case: case["op"]):
        if op in made:
            continue
        found = []
        for case in cases if hasattr(phi, op) else ():
            if outputs := attempt(call_of(case), {}).outputs:
                found.append({"op": op, "args": case["args"], "want": [str(out) for out in outputs]})
        if not found:
            print(f"{op} is not checked: Paddle has no such op, or it takes other arguments", file=sys.stderr)
        yield from found[-count:]
