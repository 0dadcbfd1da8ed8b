"""Writes seeded calls, with what Paddle makes of each, as lines of JSON."""

import argparse
import json
import sys
from collections.abc import Iterator
from typing import Any

import arrange_ops
import by_name
import core_ops
import layer_ops
import math_ops
import network_ops
import paddle
import tensor_ops
from calls import Call, Outcome, attempt, run
from differences import DIFFERENCES
from draw import Draw

PADDLE_VERSION = "3.3.1"
FAMILIES = (core_ops, tensor_ops, layer_ops, math_ops, network_ops, arrange_ops)
MAKERS = {op: make for family in FAMILIES for op, make in family.MAKERS.items()}


def record(op: str, call: Call, outcome: Outcome, **more: str) -> dict[str, Any]:
    want = [str(out) for out in outcome.outputs or []]
    fields = {"op": op, "args": call.words(), "want": want, "note": outcome.note, **more}
    return {name: value for name, value in fields.items() if value}


def random_cases(seed: int, count: int, longest: int) -> Iterator[dict[str, Any]]:
    for op, make in MAKERS.items():
        for i in range(count):
            call = make(Draw(f"{seed} {op} {i}", longest))
            yield record(op, call, run(call))


def deliberate_cases() -> Iterator[dict[str, Any]]:
    """Yields what opkit should give where it differs, having seen that Paddle does differ."""
    for difference in DIFFERENCES:
        ours = record(difference.op, difference.call, Outcome(difference.ours), difference=difference.name)
        theirs = attempt(difference.call, {})
        said = [str(out) for out in theirs.outputs or []]
        if said == ours.get("want", []):
            sys.exit(f"Paddle agrees with opkit on {ours}; it is no difference")
        yield ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--listed", required=True, help="the ops' own cases, from list_test.go")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200, help="calls of each op")
    parser.add_argument("--longest", type=int, default=37, choices=range(1, 43), metavar="DIM")
    args = parser.parse_args()
    if paddle.__version__ != PADDLE_VERSION:
        sys.exit(f"this is Paddle {paddle.__version__}; want {PADDLE_VERSION}")
    cases = [*random_cases(args.seed, args.count, args.longest), *deliberate_cases()]
    cases += by_name.records(args.listed, MAKERS, args.count)
    with open(args.output, "w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(case, separators=(",", ":")) + "\n" for case in cases)


if __name__ == "__main__":
    main()
