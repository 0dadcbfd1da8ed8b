"""More kinds of model, with seeded weights, each through both of PyTorch's exporters. Nothing is tuned on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import samples
from catalog import Array, Feed, model


@dataclass(frozen=True)
class Sample:
    network: Any
    feeds: list[Feed]  # the last is the example for the exporter, and dims that differ among them are free
    outputs: tuple[str, ...]
    call: Callable[..., Any] = lambda network, *inputs: network(*inputs)


def free_dims(feeds: list[Feed]) -> dict[str, dict[int, str]]:
    return {
        name: {axis: f"{name}_{axis}" for axis in range(x.ndim) if len({feed[name].shape[axis] for feed in feeds}) > 1}
        for name, x in feeds[0].items()
    }


def make(path: Path, build: Callable[[], Sample], dynamo: bool) -> list[Feed]:
    import torch
    from exporting import export

    torch.manual_seed(0)
    sample = build()
    export(path, sample.network, sample.feeds[-1], free_dims(sample.feeds), sample.outputs, dynamo, sample.call)
    return sample.feeds


def both_ways(build: Callable[[], Sample]) -> None:
    model(f"other/{build.__name__}")(partial(make, build=build, dynamo=False))
    model(f"other/{build.__name__}-dynamo")(partial(make, build=build, dynamo=True))


def images(*sizes: tuple[int, int, int]) -> list[Feed]:
    return [{"image": samples.pictures(*size)} for size in sizes]


def texts(vocabulary: int) -> list[Feed]:
    return [samples.tokens(count, length, vocabulary) for count, length in [(1, 128), (3, 19)]]


def settled(network: Any, batch: Array | None = None) -> Any:
    from exporting import settle_batch_norms

    return settle_batch_norms(network, samples.pictures(4, 128, 128) if batch is None else batch)


def transformer(kind: str, head: str = "AutoModel", /, **settings: Any) -> Any:
    import transformers

    return getattr(transformers, head).from_config(transformers.AutoConfig.for_model(kind, **settings))


def first_output(network: Any, *inputs: Any) -> Any:
    return network(*inputs)[0]


# The weights are larger than training starts with, or every attention would be a plain mean.
ENCODER: dict[str, Any] = {
    "hidden_size": 256,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "intermediate_size": 1024,
    "initializer_range": 0.06,
}


@both_ways
def ssdlite() -> Sample:
    """Detection, up to the boxes that are left after suppression."""
    import torch
    from torchvision import models, ops

    def detect(network: Any, image: Any) -> Any:
        heads = network.head(list(network.backbone(image).values()))
        scores, labels = heads["cls_logits"][0].sigmoid().max(1)
        scores, best = scores.topk(50)
        centres, sizes = heads["bbox_regression"][0][best].split(2, 1)
        boxes = torch.cat([centres - sizes.exp(), centres + sizes.exp()], 1)
        kept = ops.nms(boxes, scores, 0.4)
        return boxes[kept], scores[kept], labels[best][kept]

    network = models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=21)
    parts = torch.nn.Sequential(network.backbone)
    parts.forward = lambda image: network.head(list(network.backbone(image).values()))
    parts.append(network.head)
    settled(parts, samples.pictures(4, 320, 320))
    return Sample(network, images((1, 320, 320), (1, 288, 352)), ("boxes", "scores", "labels"), detect)


@both_ways
def yolos() -> Sample:
    """Detection by a vision transformer, whose positions are resized bicubically."""
    network = transformer("yolos", "AutoModelForObjectDetection", image_size=[256, 256], **ENCODER)
    for name, weight in network.named_parameters():
        if "position_embeddings" in name or "token" in name:
            weight.data.normal_(0, 0.5)
    feeds = images((1, 320, 320), (2, 96, 160))
    return Sample(network, feeds, ("logits", "boxes"), lambda network, image: network(image)[:2])


@both_ways
def deeplab() -> Sample:
    """Segmentation with dilated convolutions."""
    from torchvision.models import segmentation

    network = settled(segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None))
    return Sample(network, images((1, 320, 320), (2, 130, 171)), ("classes",), lambda network, x: network(x)["out"])


@both_ways
def segformer() -> Sample:
    network = settled(transformer("segformer", "AutoModelForSemanticSegmentation", num_labels=19))
    return Sample(network, images((1, 256, 256), (2, 96, 160)), ("classes",), first_output)


@both_ways
def wav2vec2() -> Sample:
    network = transformer("wav2vec2", "AutoModelForCTC", conv_dim=[128] * 7, **ENCODER)
    feeds = [{"sound": samples.sounds(*size)} for size in [(1, 48000), (2, 9001)]]
    return Sample(network, feeds, ("letters",), first_output)


@both_ways
def hifigan() -> Sample:
    """A vocoder: transposed and dilated convolutions in one dimension."""
    import transformers

    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=128, initializer_range=0.06)
    feeds = [{"spectra": samples.noise(count, length, 80)} for count, length in [(1, 64), (2, 11)]]
    return Sample(transformers.SpeechT5HifiGan(config), feeds, ("sound",))


@both_ways
def deberta() -> Sample:
    relative: dict[str, Any] = {"relative_attention": True, "position_buckets": 32, "pos_att_type": ["p2c", "c2p"]}
    return Sample(
        transformer("deberta-v2", vocab_size=4000, **relative, **ENCODER), texts(4000), ("hidden",), first_output
    )


@both_ways
def t5() -> Sample:
    network = transformer("t5", "AutoModelForTextEncoding", vocab_size=4000, d_model=256, d_ff=1024, num_layers=3)
    return Sample(network, texts(4000), ("hidden",), first_output)


@both_ways
def llama() -> Sample:
    """Grouped heads, rotary positions and a causal mask."""
    network = transformer("llama", "AutoModelForCausalLM", vocab_size=4000, num_key_value_heads=2, **ENCODER)
    return Sample(network, texts(4000), ("logits",), lambda network, *inputs: network(*inputs, use_cache=False)[0])


@both_ways
def tagger() -> Sample:
    """A bidirectional LSTM of two layers, and a GRU."""
    from torch import nn

    def tag(layers: Any, ids: Any) -> Any:
        embed, lstm, gru, classify = layers
        sequence, state = gru(lstm(embed(ids))[0])
        return classify(sequence).log_softmax(-1), state

    lstm = nn.LSTM(128, 192, 2, batch_first=True, bidirectional=True)
    layers = nn.ModuleList([nn.Embedding(4000, 128), lstm, nn.GRU(384, 128, batch_first=True), nn.Linear(128, 17)])
    feeds = [{"ids": samples.tokens(count, 40, 4000)["input_ids"]} for count in (1, 3)]
    return Sample(layers, feeds, ("tags", "state"), tag)


@both_ways
def swin() -> Sample:
    """Attention in shifted windows."""
    from torchvision.models import SwinTransformer

    network = SwinTransformer([4, 4], 48, [2, 2, 2], [2, 4, 8], [7, 7], num_classes=100)
    return Sample(network, images((1, 224, 224), (2, 224, 224)), ("logits",))


@both_ways
def shufflenet() -> Sample:
    from torchvision.models import shufflenet_v2_x1_0

    return Sample(settled(shufflenet_v2_x1_0()), images((1, 224, 224), (2, 96, 130)), ("logits",))
