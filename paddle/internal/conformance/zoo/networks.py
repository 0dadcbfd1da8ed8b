"""The smallest member of each family in paddle.vision.models, and two networks for text."""

from typing import Any

import paddle
from feeds import Feed, integers, noise
from paddle import nn

SMALL = [(1, 3, 64, 64), (2, 3, 72, 89)]
FULL = [(1, 3, 224, 224), (2, 3, 227, 226)]  # for those that flatten a whole feature map

FAMILIES: dict[str, tuple[dict[str, Any], list[tuple[int, int, int, int]]]] = {
    "LeNet": ({}, [(1, 1, 28, 28), (3, 1, 30, 29)]),
    "resnet18": ({}, SMALL),
    "mobilenet_v1": ({}, SMALL),
    "mobilenet_v2": ({}, SMALL),
    "mobilenet_v3_small": ({}, SMALL),
    "shufflenet_v2_x0_25": ({}, [(1, 3, 64, 64), (3, 3, 64, 64)]),  # Paddle cannot save it with a free height
    "squeezenet1_1": ({}, SMALL),
    "vgg11": ({"batch_norm": True, "num_classes": 0}, SMALL),  # its classifier is 500 MB, and like AlexNet's
    "alexnet": ({}, FULL),
    "googlenet": ({}, FULL),
    "resnext50_32x4d": ({}, SMALL),
    "inception_v3": ({}, [(1, 3, 96, 96), (2, 3, 107, 112)]),
    "densenet121": ({}, SMALL),
}


def settle_batch_norms(network: Any, *batch: Any) -> None:
    """With their initial statistics they do nothing, and a deep network's outputs hardly depend on its inputs."""
    norms = [layer for layer in network.sublayers() if hasattr(layer, "_variance")]
    for i, norm in enumerate(norms):
        norm._momentum = 0.0
        norm.weight.set_value(1 + 0.1 * noise(*norm.weight.shape, seed=i))
        norm.bias.set_value(0.2 * noise(*norm.bias.shape, seed=i + 1))
    if norms:
        with paddle.no_grad():
            network(*map(paddle.to_tensor, batch))


def family(name: str, full_size: bool) -> tuple[Any, list[Feed]]:
    options, sizes = FAMILIES[name]
    if full_size and name != "LeNet":
        side = 299 if name == "inception_v3" else 224
        sizes = [(batch, 3, side, side) for batch in (1, 2)]
    network = getattr(paddle.vision.models, name)(**options)
    settle_batch_norms(network, noise(4, *sizes[1][1:], seed=1))
    return network, [{"image": noise(*size)} for size in sizes]


class Encoder(nn.Layer):
    def __init__(self, words: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(words, width, padding_idx=0), nn.Embedding(2 * width, width)
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(width, heads, 4 * width, activation="gelu"), layers
        )

    def forward(self, ids: Any) -> Any:
        length = paddle.shape(ids)[1]
        mask = paddle.triu(paddle.full([length, length], float("-inf")), 1)
        return self.encoder(self.words(ids) + self.places(paddle.arange(length)), mask)


class Recurrent(nn.Layer):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Any, lengths: Any = None) -> Any:
        return self.layer(x, sequence_length=lengths)


TEXT = {
    "transformer": lambda: (
        Encoder(1000, 256, 4, 4),
        [{"ids": integers(1000, 1, 128)}, {"ids": integers(1000, 2, 19)}],
    ),
    "lstm": lambda: (Recurrent(nn.LSTM(128, 256, 2, "bidirect")), [{"x": noise(1, 64, 128)}, {"x": noise(3, 9, 128)}]),
}
