"""Models that are exported from PyTorch. Its libraries are imported late, as they are slow to load."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import samples
from catalog import Feed, beside, model


def photographs() -> list[Feed]:
    return [{"image": samples.pictures(*size)} for size in [(1, 224, 224), (3, 96, 128), (1, 157, 201)]]


def export_classifier(path: Path, network: Any, dynamo: bool) -> list[Feed]:
    from exporting import export

    free = {"image": {0: "batch", 2: "height", 3: "width"}}
    export(path, network, {"image": samples.pictures(2, 96, 128)}, free, ["logits"], dynamo)
    return photographs()


def resnet(path: Path, depth: int, dynamo: bool) -> list[Feed]:
    import timm

    return export_classifier(path, timm.create_model(f"resnet{depth}.a1_in1k", pretrained=True), dynamo)


for layers in (18, 50):
    model(f"resnet{layers}")(partial(resnet, depth=layers, dynamo=False))
    model(f"resnet{layers}-dynamo")(partial(resnet, depth=layers, dynamo=True))


@model("resnet50-int8", source="resnet50", quantised=True)
def resnet50_int8(path: Path) -> list[Feed]:
    from onnxruntime import quantization

    batches = ({"image": samples.pictures(1, 224, 224, seed)} for seed in range(1, 9))
    calibration = SimpleNamespace(get_next=lambda: next(batches, None))
    quantization.quantize_static(
        beside(path, "resnet50"),
        path,
        calibration,
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    return photographs()


@model("mobilenetv3")
def mobilenetv3(path: Path) -> list[Feed]:
    import torch
    import torchvision
    from exporting import settle_batch_norms

    torch.manual_seed(0)
    network = settle_batch_norms(torchvision.models.mobilenet_v3_large(), samples.pictures(8, 160, 160))
    return export_classifier(path, network, dynamo=False)


@model("whisper-encoder")
def whisper_encoder(path: Path) -> list[Feed]:
    import transformers
    from exporting import export

    name = "openai/whisper-tiny"
    extract = transformers.WhisperFeatureExtractor()
    spectra = extract(list(samples.sounds(2, 160000)), sampling_rate=16000, return_tensors="np").input_features
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    example, free = {"features": spectra}, {"features": {0: "batch"}}
    export(path, encoder, example, free, ["hidden"], dynamo=False, call=lambda network, x: network(x)[0])
    return [{"features": spectra[:1]}, example]


GPT_CACHE = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]


def decoding_step(count: int, past: int, length: int) -> Feed:
    return {
        "input_ids": samples.tokens(1, count * length, 50000)["input_ids"].reshape(count, length),
        "attention_mask": np.ones((count, past + length), np.int64),
        "position_ids": np.tile(np.arange(past, past + length), (count, 1)),
    } | {f"past.{name}": 0.5 * samples.noise(count, 12, past, 64, seed=i) for i, name in enumerate(GPT_CACHE)}


@model("distilgpt2")
def distilgpt2(path: Path) -> list[Feed]:
    import transformers
    from exporting import export

    def call(network: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = network(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    new = {0: "batch", 1: "length"}
    free = {"input_ids": new, "attention_mask": {0: "batch", 1: "total"}, "position_ids": new}
    free |= {f"past.{name}": {0: "batch", 2: "past"} for name in GPT_CACHE}
    network = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    outputs = ["logits", *(f"present.{name}" for name in GPT_CACHE)]
    export(path, network, decoding_step(2, 5, 3), free, outputs, dynamo=True, call=call)
    return [decoding_step(*size) for size in [(1, 64, 1), (1, 0, 16), (2, 7, 3)]]
