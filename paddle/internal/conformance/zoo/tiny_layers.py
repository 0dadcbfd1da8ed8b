"""Tiny layers, for paddle.jit.save. They are also the programs in paddle/testdata."""

from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from feeds import Feed, integers, noise
from networks import Encoder, Recurrent, settle_batch_norms
from paddle import nn
from paddle.nn import functional


class Detector(nn.Layer):
    """Has the parts of a text detector: a pyramid of features, a gate, and a head that enlarges."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 4, 3, padding=1), nn.BatchNorm2D(4), nn.Hardswish())
        self.down = nn.Sequential(nn.Conv2D(4, 4, 3, 2, 1, groups=4), nn.BatchNorm(4, act="relu"), nn.Dropout(0.3))
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2D(1), nn.Conv2D(4, 4, 1), nn.Hardsigmoid())
        self.head = nn.Sequential(nn.Conv2DTranspose(8, 1, 2, 2), nn.Sigmoid())

    def forward(self, image: Any) -> Any:
        fine = self.stem(image)
        coarse = self.down(fine)
        coarse = functional.interpolate(coarse * self.gate(coarse), size=fine.shape[2:])
        return self.head(paddle.concat([fine, coarse], axis=1))


class LoopAndBranch(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.step = nn.Linear(3, 3)

    def forward(self, x: Any) -> Any:
        state = paddle.zeros_like(x[:, 0])
        for i in range(x.shape[1]):
            state = paddle.tanh(self.step(state) + x[:, i])
            if state.mean() > 0:  # noqa: SIM108
                state = state - 0.5
            else:
                state = state * 2
        while paddle.abs(state).sum() < 40:
            state = state * 1.5
        return state


class Decoder(nn.Layer):
    """Has variables that are first set in a loop, in a loop within it, and in one side of a branch."""

    def __init__(self) -> None:
        super().__init__()
        self.step = nn.Linear(3, 3)

    def forward(self, x: Any) -> Any:
        while x.shape[1] < 7:
            hidden = paddle.tanh(self.step(x))
            for i in range(x.shape[1]):
                row = hidden[:, i]
                if row.mean() > 0:
                    halved = hidden / 2
                    hidden = halved - 0.1
            x = paddle.concat([x, hidden[:, -1:]], axis=1)
        return x, hidden


class GrowingList(nn.Layer):
    def forward(self, x: Any) -> Any:
        rows = []
        for i in range(x.shape[1]):
            rows.append(x[:, i] * 2)
        return paddle.stack(rows, axis=1), paddle.concat(rows, axis=1), rows[0] + rows[-1]


class Assignments(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("offset", paddle.to_tensor(noise(3)))

    def forward(self, x: Any) -> Any:
        y = x + self.offset
        y[:, 0] = 1.5
        y[:, 1:, ::2] = x[:, :-1, :2]
        y[y < -1] = 0
        if x.shape[0] > 1:
            y = y.reshape([x.shape[0], -1, 3]) * 2
        return y, x[x > 0]


def detector() -> tuple[Any, list[Feed]]:
    network = Detector()
    settle_batch_norms(network, noise(4, 3, 8, 8))
    return network, [{"image": noise(*size)} for size in [(1, 3, 6, 8), (2, 3, 7, 5)]]


SEQUENCES = [{"x": noise(2, 5, 3)}, {"x": noise(1, 4, 3)}]
RAGGED = [{"x": noise(2, 5, 3), "lengths": np.array([3, 5])}, {"x": noise(3, 4, 3), "lengths": np.array([4, 1, 2])}]

LAYERS: dict[str, Callable[[], tuple[Any, list[Feed]]]] = {
    "detector": detector,
    "encoder": lambda: (
        Encoder(words=11, width=8, heads=2, layers=2),
        [{"ids": integers(11, 2, 5)}, {"ids": integers(11, 1, 9)}],
    ),
    "lstm": lambda: (Recurrent(nn.LSTM(3, 4, 2, direction="bidirect")), SEQUENCES),
    "gru": lambda: (Recurrent(nn.GRU(3, 4, direction="bidirect")), RAGGED),
    "rnn": lambda: (Recurrent(nn.SimpleRNN(3, 4, activation="relu", time_major=True)), SEQUENCES),
    "cell": lambda: (Recurrent(nn.RNN(nn.GRUCell(3, 4))), SEQUENCES),
    "control": lambda: (LoopAndBranch(), SEQUENCES),
    "decoder": lambda: (Decoder(), SEQUENCES),
    "ragged_cell": lambda: (Recurrent(nn.RNN(nn.LSTMCell(3, 4), is_reverse=True)), RAGGED),
    "list": lambda: (GrowingList(), SEQUENCES),
    "assignments": lambda: (Assignments(), SEQUENCES),
}
