"""Runs calls in Paddle."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle
from arrays import ALL, Array, array, text
from draw import Draw

# Where Paddle has no CPU kernel for a dtype, the call is made in a wider one.
WIDER = {
    "bool": "int32",
    "int8": "int32",
    "int16": "int32",
    "uint8": "int32",
    "uint16": "int32",
    "uint32": "int32",
    "uint64": "int32",
    "int32": "float64",
    "int64": "float64",
    "float16": "float32",
    "bfloat16": "float32",
}
NOT_IN_PADDLE = ("uint16", "uint32", "uint64")


class Call:
    """Arguments under opkit's names, and the Paddle function that takes them."""

    def __init__(self, function: Callable[..., Any], /, **args: Any) -> None:
        self.function = function
        self.args = {name: value for name, value in args.items() if value is not None}
        self.gives: str | None = None
        self.widened = False

    def giving(self, dtype: str) -> "Call":
        """Names the first output's dtype, where widening would hide it."""
        self.gives = dtype
        return self

    def rounding_once(self) -> "Call":
        """Has Paddle work in float32 even where it has a kernel for a half type."""
        self.widened = self.dtype() in ("float16", "bfloat16")
        return self

    def words(self) -> list[str]:
        words = []
        for name, value in self.args.items():
            items = value if isinstance(value, tuple) else (value,)
            words += [f"{name}={text(item)}" for item in items]
        return words

    def dtype(self) -> str:
        """The dtype that picks the kernel."""
        for name in ("weight", "x", "input", "q", "dtype"):
            if name in self.args:
                value = self.args[name]
                value = value[0] if isinstance(value, tuple) else value
                return value.dtype if isinstance(value, Array) else str(value)
        return "float32"


Maker = Callable[[Draw], Call]


@dataclass
class Outcome:
    outputs: list[Array] | None  # None for a refusal
    note: str = ""


def to_paddle(value: Any, swap: dict[str, str]) -> Any:
    if isinstance(value, tuple):
        return [to_paddle(item, swap) for item in value]
    if isinstance(value, Array):
        dtype = swap.get(value.dtype, value.dtype)
        if dtype == "bfloat16":
            bits = np.asarray(value.values.view(np.uint32) >> 16)
            return paddle.to_tensor(bits.astype(np.uint16))
        return paddle.to_tensor(value.values.astype(dtype))
    if isinstance(value, str) and value in ALL:
        return getattr(paddle, swap.get(value, value))
    return value


def from_paddle(tensor: Any) -> Array:
    dtype = str(tensor.dtype).removeprefix("paddle.")
    values = np.array(tensor.numpy())
    if dtype == "bfloat16":
        values = np.asarray(values.astype(np.uint32) << 16).view(np.float32)
    return Array(dtype, values)


def attempt(call: Call, swap: dict[str, str]) -> Outcome:
    args = {name: to_paddle(value, swap) for name, value in call.args.items()}
    try:
        result = call.function(**args)
    except (ValueError, TypeError, IndexError, RuntimeError, OSError, AssertionError) as error:
        return Outcome(None, " ".join(str(error).split())[:100])
    return Outcome([from_paddle(t) for t in (result if isinstance(result, list | tuple) else [result])])


def run(call: Call) -> Outcome:
    """Widens the dtype until Paddle has a kernel, and narrows the result again."""
    dtype = carrier = call.dtype()
    if dtype in NOT_IN_PADDLE or call.widened:
        carrier = WIDER[dtype]
    while True:
        outcome = attempt(call, {dtype: carrier})
        if not outcome.note.startswith(("(NotFound)", "(Unimplemented)")):
            break
        if carrier not in WIDER:
            raise LookupError(f"Paddle cannot check {call.words()}: {outcome.note}")
        carrier = WIDER[carrier]
    if outcome.outputs and carrier != dtype:
        outcome.note = "computed in " + carrier
        outcome.outputs = [
            array(call.gives or dtype, out.values) if out.dtype == carrier or call.gives else out
            for out in outcome.outputs
        ]
    return outcome
