"""Seeded inputs that resemble real ones. On plain noise, many trained networks give nearly constant outputs."""

import numpy as np
from catalog import Array, Feed
from PIL import Image, ImageDraw, ImageFilter, ImageFont

WORDS = "the quick brown fox jumps over a lazy dog while 42 models run on 7 small machines".split()


def planes(image: Image.Image) -> Array:
    """Gives [3, height, width], in -1 to 1."""
    return np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1


def pictures(count: int, height: int, width: int, seed: int = 0) -> Array:
    """Overlapping coloured shapes, with grain."""
    rng = np.random.default_rng([seed, count, height, width])
    batch = []
    for _ in range(count):
        image = Image.new("RGB", (width, height), tuple(rng.integers(256, size=3)))
        pen = ImageDraw.Draw(image)
        for i in range(24):
            corners = np.sort(rng.integers((width, height), size=(2, 2)), axis=0)
            (pen.ellipse if i % 2 else pen.rectangle)(corners.ravel().tolist(), tuple(rng.integers(256, size=3)))
        batch.append(planes(image.filter(ImageFilter.GaussianBlur(1))))
    return np.asarray(1.5 * np.stack(batch) + rng.normal(0, 0.1, (count, 3, height, width)), np.float32)


def pages(count: int, height: int, width: int) -> Array:
    """Lines of black text, 48 pixels apart."""
    rng = np.random.default_rng([count, height, width])
    batch = []
    for _ in range(count):
        image = Image.new("RGB", (width, height), "white")
        for top in range(4, height - 32, 48):
            line = " ".join(rng.choice(WORDS, size=1 + width // 110))
            ImageDraw.Draw(image).text((6, top), line, "black", ImageFont.load_default(32))
        batch.append(planes(image))
    return np.stack(batch)


def sounds(count: int, length: int) -> Array:
    """A gliding tone with the harmonics of a voice, with noise."""
    rng = np.random.default_rng([count, length])
    time = np.arange(length) / 16000
    phase = 2 * np.pi * rng.uniform(110, 220, (count, 1)) * (time + 0.02 * np.sin(9 * time))
    voice = sum(np.sin(k * phase) / k for k in range(1, 16))
    return np.asarray(0.2 * voice + rng.normal(0, 0.01, (count, length)), np.float32)


def noise(*dims: int, seed: int = 0) -> Array:
    return np.random.default_rng([seed, *dims]).standard_normal(dims, np.float32)


def tokens(count: int, length: int, vocabulary: int) -> Feed:
    """Rows after the first are shorter, and padded."""
    rng = np.random.default_rng([count, length])
    lengths = np.append(length, rng.integers(1, length + 1, count - 1))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": mask * rng.integers(vocabulary // 20, vocabulary, (count, length)), "attention_mask": mask}
