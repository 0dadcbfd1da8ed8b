"""Writes seeded random cases in the standard's folder format, with the outputs that ONNX Runtime gives.

Each family of ops has a module, NAME_nodes.py, whose functions are marked with @draws.
"""

import argparse
import importlib
import json
import re
import sys
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
from nodes import DRAWS, Array, Case, Draw
from onnx import numpy_helper


def run(case: Case) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(case.model().SerializeToString(), options)
    return list(session.run(None, case.inputs))


def write(folder: Path, case: Case, outputs: list[Array]) -> None:
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(case.model().SerializeToString())
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    for prefix, arrays in (("input", list(case.inputs.values())), ("output", outputs)):
        for i, array in enumerate(arrays):
            (data / f"{prefix}_{i}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())


def generate(root: Path, draw: Draw, seed: int, count: int) -> bool:
    """Skips what ONNX Runtime refuses, and reports whether that was at most half."""
    refusals = []
    for i in range(count):
        case = draw(np.random.default_rng([seed, zlib.crc32(draw.__name__.encode()), i]))
        try:
            outputs = run(case)
        except Exception as error:  # its errors share no narrower base
            refusals.append(str(error))
            continue
        write(root / draw.__module__ / f"{draw.__name__}_{i}", case, outputs)
    if refusals:
        print(f"{draw.__name__}: ONNX Runtime refused {len(refusals)} of {count}: {refusals[0][:300]}")
    return 2 * len(refusals) <= count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regexp for MODULE.FUNCTION")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=50, help="cases for each function")
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    for path in sorted(Path(__file__).parent.glob("*_nodes.py")):
        importlib.import_module(path.stem)
    chosen = [draw for draw in DRAWS if re.search(args.only, f"{draw.__module__}.{draw.__name__}")]
    barren = [draw.__name__ for draw in chosen if not generate(args.folder, draw, args.seed, args.count)]
    if barren:
        sys.exit(f"ONNX Runtime refuses most cases of {', '.join(barren)}")


if __name__ == "__main__":
    main()
