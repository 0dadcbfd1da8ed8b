"""Fetches or exports real models, and stores inputs with the outputs that ONNX Runtime gives.

FOLDER/NAME/model.onnx
FOLDER/NAME/SET/inputs.npz   SET is 0, 1, ...
FOLDER/NAME/SET/arguments    those inputs, as arguments for opsctl
FOLDER/NAME/SET/outputs.npz
FOLDER/NAME/SET/float.npz    of a quantised model: the outputs of the model that it was made from

A model that is there already is kept.
"""

import argparse
import logging
import re
import shutil
import sys
import traceback
import warnings
from pathlib import Path

import exported  # noqa: F401
import numpy as np
import onnxruntime
import others  # noqa: F401
import published  # noqa: F401
from catalog import MODELS, Feed, beside


def run(path: Path, feeds: list[Feed]) -> list[Feed]:
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(None, feed), strict=True)) for feed in feeds]


def fetch(root: Path, name: str) -> None:
    model, folder = MODELS[name], root / name
    path, done = folder / "model.onnx", folder / "0" / "arguments"
    if done.exists():
        return
    if model.source:
        fetch(root, model.source)
    print(name, flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    feeds = model.recipe(path)
    files = {"inputs": feeds, "outputs": run(path, feeds)}
    if model.quantised:
        files["float"] = run(beside(path, model.source), feeds)
    for i in reversed(range(len(feeds))):  # so that done is written last
        data = folder / str(i)
        data.mkdir()
        for stem, sets in files.items():
            np.savez(data / f"{stem}.npz", allow_pickle=False, **sets[i])
        (data / "arguments").write_text("".join(f"{key}={data / 'inputs.npz'}:{key}\n" for key in feeds[i]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regexp for the models' names")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(3)
    failed = []
    for name in MODELS:
        if re.search(args.only, name):
            try:
                fetch(args.folder.resolve(), name)
            except Exception:  # the others are still of use
                traceback.print_exc()
                shutil.rmtree(args.folder / name, ignore_errors=True)
                failed.append(name)
    if failed:
        sys.exit(f"could not make {', '.join(failed)}")


if __name__ == "__main__":
    main()
