"""One peer, in a process of its own: model_peer.py torch|onnxruntime THREADS FOLDER.

Each line of standard input is a request, [model, batch, tokens, seconds]. The answer is a line
with the median time of a run, in nanoseconds. FOLDER keeps the ONNX files between runs.
"""

import contextlib
import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
RESNET = "resnet18.a1_in1k"

Run = Callable[[], object]


def make_inputs(model: str, batch: int, tokens: int) -> dict[str, NDArray[Any]]:
    rng = np.random.default_rng(1)
    if model == "resnet":
        return {"x": rng.standard_normal((batch, 3, 224, 224), dtype=np.float32)}
    ids = rng.integers(1000, 30000, (batch, tokens))
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


@functools.cache
def torch_model(model: str) -> Any:
    import timm
    import torch
    import transformers
    from torch.fx.experimental.optimization import fuse

    if model == "minilm":
        return transformers.AutoModel.from_pretrained(MINILM, add_pooling_layer=False).eval()
    folded: Any = fuse(timm.create_model(RESNET, pretrained=True).eval())
    return folded.to(memory_format=torch.channels_last)


def torch_runs(model: str, inputs: dict[str, NDArray[Any]], threads: int) -> list[Run]:
    import torch

    torch.set_num_threads(threads)
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    return [torch.inference_mode()(functools.partial(torch_model(model), **tensors))]


def onnx_files(model: str, folder: Path) -> list[Path]:
    """The model as exported and, for MiniLM, with ONNX Runtime's fused transformer ops."""
    made = folder / f"{model}.onnx"
    if model == "resnet":
        if not made.exists():
            import torch

            image = torch.zeros(1, 3, 224, 224)
            torch.onnx.export(torch_model(model), (image,), made, input_names=["x"])
        return [made]

    from huggingface_hub import hf_hub_download

    plain = hf_hub_download(MINILM_ONNX, "onnx/model.onnx")
    if not made.exists():
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(plain, "bert", num_heads=12, hidden_size=384).save_model_to_file(str(made))
    return [Path(plain), made]


@functools.cache
def onnx_sessions(model: str, threads: int, folder: Path) -> list[Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return [
        onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        for file in onnx_files(model, folder)
    ]


def median_ns(run: Run, seconds: float) -> float:
    def sample(seconds: float, fewest: int) -> list[int]:
        times: list[int] = []
        while len(times) < fewest or sum(times) < seconds * 1e9:
            start = time.perf_counter_ns()
            run()
            times.append(time.perf_counter_ns() - start)
        return times

    sample(seconds / 10, 1)
    median = statistics.median(sample(seconds, 3))
    time.sleep(0.05)  # its idle threads spin for a while, and would slow whoever is next
    return median


def serve(peer: str, threads: int, folder: Path) -> None:
    for request in sys.stdin:
        model, batch, tokens, seconds = json.loads(request)
        inputs = make_inputs(model, batch, tokens)
        with contextlib.redirect_stdout(sys.stderr):
            if peer == "torch":
                runs = torch_runs(model, inputs, threads)
            else:
                sessions = onnx_sessions(model, threads, folder)
                runs = [functools.partial(session.run, None, inputs) for session in sessions]
        print(min(median_ns(run, seconds) for run in runs), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
