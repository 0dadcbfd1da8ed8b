"""Writes the ids that Hugging Face's tokenizers gives for some texts.

With no arguments: the small vocabulary and cases in this folder.
With MODEL and FOLDER: every code point and 200,000 random texts, for a real model:

    python make_cases.py sentence-transformers/all-MiniLM-L6-v2 /tmp/corpus
    go test ./embedder/internal/tokenizerfiles -run Corpus -corpus /tmp/corpus
"""

import json
import random
import string
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokenizers import AddedToken, BertWordPieceTokenizer, Tokenizer

LIMIT = 48
TEXTS = [
    "",
    " \t\r\n",
    "The cats sleep, unaffably!",
    "Café CAFÉ cafe\u0301 naïve Ångström",
    "İstanbul ΟΔΟΣ οδος Straße ǅ",
    "東京タワーと中文。한국어 \U0002b820\U0002b920",
    "cat😀 👩\u200d👩\u200d👧 ❤\ufe0f 🇫🇷",
    "c\x00a\x07t\ufffds\u200b \u00adthe\x85cat\x0bs \ue000 \U000e0001",
    "the\u00a0cat\u2028the\u3000cat",
    "[CLS]the[SEP] [MASK]s [mask] [ PAD ] [[UNK]] [SE\x00P]",
    "a$b+c<d=e>f^g`h|i~j—k¿l€m§n",
    "New York, new yorker, NEW\tYORK <x><x>y",
    "a\u166da a\u2e43a a\u1734a a\u1885a a\u08e2a \U00011938 \ua7cb \u1c89",
    "a" * 100,
    "a" * 101 + " cat",
    "é" * 100,
    "cats " * 100,
    "the " * (LIMIT - 3) + "unaffably",
]


def random_texts(tokenizer: Tokenizer, count: int) -> Iterator[str]:
    rng = random.Random(1)
    words = sorted(token.removeprefix("##") for token in tokenizer.get_vocab())
    fragments = [part for text in TEXTS[:13] for part in (*text.split(" "), *text)]
    blocks = [(0, 0x250), (0x300, 0x370), (0x370, 0xD800), (0xE000, 0x20000)]
    for _ in range(count):
        parts = []
        for _ in range(rng.randrange(1, 24)):
            word, stray = rng.choice(words), chr(rng.randrange(*rng.choice(blocks)))
            parts.append(rng.choice([word, word, word.upper(), stray, rng.choice(fragments)]))
            parts.append(rng.choice(["", " "]))
        yield "".join(parts)


def every_code_point() -> Iterator[str]:
    for code in (*range(0xD800), *range(0xE000, 0x110000)):
        yield f"a{chr(code)}b {chr(code)}"


def write(folder: Path, tokenizer: Tokenizer, texts: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.no_padding()
    tokenizer.enable_truncation(LIMIT)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    with (folder / "cases.jsonl").open("w") as out:
        for text in texts:
            print(json.dumps({"text": text, "ids": tokenizer.encode(text).ids}), file=out)


def small(*, uncased: bool) -> Tokenizer:
    letters = string.ascii_letters + "éïÉİıοδσςßǆ\u0264\u1c8a\u1885\u0307한국어😀\u200d\ufe0f❤タワー"
    letters += "\u1112\u1161\u11ab\U00011938"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "cafe", "un", "##aff"]
    tokens += ["##ably", "##ab", *string.punctuation, *"東京中。—¿\u166d", *letters]
    tokens += ["##" + letter for letter in letters]
    bert = BertWordPieceTokenizer({token: i for i, token in enumerate(tokens)}, lowercase=uncased)
    bert.add_tokens([AddedToken("New York", normalized=True)])
    bert.add_special_tokens(["<x>", "<x>y"])
    return Tokenizer.from_str(bert.to_str())


if __name__ == "__main__":
    if len(sys.argv) == 3:
        real = Tokenizer.from_pretrained(sys.argv[1])
        write(Path(sys.argv[2]), real, [*TEXTS, *every_code_point(), *random_texts(real, 200_000)])
    else:
        for name in ("uncased", "cased"):
            tiny = small(uncased=name == "uncased")
            write(Path(__file__).parent / name, tiny, [*TEXTS, *random_texts(tiny, 40)])
