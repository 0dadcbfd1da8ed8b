"""Texts, and what the reference, Python's tokenizers, makes of them. reference_test.go reads the lines."""

import json
import random
from collections.abc import Iterable, Iterator
from typing import Any

from tokenizers import Encoding, Tokenizer

CHARS = [chr(c) for c in range(0x110000) if not 0xD800 <= c <= 0xDFFF]
PROSE = [
    "The quick brown fox doesn't jump over the 13 lazy dogs, and they've said it's fine.",
    "Über den Wolken muß die Freiheit größer sein. Ça coûte 1234,50 € à Genève!",
    "Съешь ещё этих мягких булок. ΟΔΟΣ και οδός. İstanbul'da ılık bir gün.",
    "東京は日本の首都です。我们在北京见面。한국어 문장도 있습니다.",
    "नमस्ते दुनिया, مرحبا بالعالم, สวัสดีครับ, שָׁלוֹם, Tiếng Việt.",
    "def f(x):\n    return x**2  # I'LL do not\r\n\r\n\tpass\n",
]
SPACES = [" ", " ", " ", " ", "  ", "    ", "\n", "\r\n", "\t", " \n ", "\u00a0", "\u3000", "\u2028", "\x85", "\x1c"]
ODDITIES = [
    *"\x00\x01\x7f\u00ad\u200b\u200d\ufeff\ufffd\ufe0f\u0301\u0323\u0308\u0345\u094d\u0600\u3099\uff9e",
    *"▁ĠﬁſＡ①½²Åǅẞ㍿ﷺｶ\u1100\u1161\u11a8😀🇩🇪🏽_-/'.,!?",
    *"'s 'S 'll 'RE 'ſ ## `` e\u0301 👩\u200d💻 ....... 0000000 aaaaaaa <0x41> <unk> <UNK> [UNK]".split(),
]


def mixtures(rng: random.Random, added: list[str], count: int, most: int) -> Iterator[str]:
    """Joins words, spaces, added tokens and their halves, awkward characters, and any characters."""
    words = " ".join(PROSE).split()
    added = [*added, *(token[: len(token) // 2] for token in added), *(token.upper() for token in added)] or ["x"]
    pools = [words, words, SPACES, SPACES, ODDITIES, ODDITIES, added, CHARS[:0x3400], CHARS[:0x1F800], CHARS]
    for _ in range(count):
        yield "".join(rng.choice(rng.choice(pools)) for _ in range(rng.randint(1, most)))


def every_character(context: str) -> Iterator[str]:
    """Puts each code point where the context has {0}."""
    for start in range(0, len(CHARS), 128):
        yield "".join(map(context.format, CHARS[start : start + 128]))


def added_tokens(tokenizer: Tokenizer) -> list[str]:
    return [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]


def describe(encoding: Encoding, in_full: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "IDs": encoding.ids,
        "Offsets": [end for span in encoding.offsets for end in span],
        "WordIDs": [-1 if word is None else word for word in encoding.word_ids],
    }
    if in_full:
        fields["TypeIDs"] = encoding.type_ids
        fields["AttentionMask"] = encoding.attention_mask
        fields["SpecialTokensMask"] = encoding.special_tokens_mask
        fields["SequenceIDs"] = [-1 if sequence is None else sequence for sequence in encoding.sequence_ids]
    return fields


def line(**fields: object) -> str:
    return json.dumps(fields, separators=(",", ":")) + "\n"


def cases(
    tokenizer: Tokenizer,
    inputs: Iterable[str | tuple[str, str]],
    *,
    special: bool = True,
    in_full: bool = True,
    overflow: bool = False,
) -> Iterator[str]:
    for item in inputs:
        texts = [item] if isinstance(item, str) else list(item)
        try:
            encoding = tokenizer.encode(*texts, add_special_tokens=special)
        except Exception:  # the reference raises nothing narrower
            yield line(Texts=texts, Bare=not special, Fails=True)
            continue
        fields = describe(encoding, in_full)
        fields["Decoded"] = [tokenizer.decode(encoding.ids, skip) for skip in (True, False)[: 1 + in_full]]
        if overflow:
            fields["Overflow"] = [window.ids for window in encoding.overflowing]
        yield line(Texts=texts, Bare=not special, **fields)


def mixed_cases(tokenizer: Tokenizer, rng: random.Random, count: int, overflow: bool = False) -> Iterator[str]:
    """Gives single texts, pairs, texts without special tokens, and the decoding of ids that no text would give."""
    added = added_tokens(tokenizer)
    few = count // 4
    pairs = list(zip(mixtures(rng, added, few, 12), mixtures(rng, added, few, 12), strict=True))
    yield from cases(tokenizer, ["", " ", ("", ""), *mixtures(rng, added, count, 16), *pairs], overflow=overflow)
    yield from cases(tokenizer, [*mixtures(rng, added, few, 8), *pairs[: few // 2]], special=False, overflow=overflow)
    size = tokenizer.get_vocab_size()
    for _ in range(few):
        ids = [rng.randrange(rng.choice([300, size + 2])) for _ in range(8)]
        yield line(IDs=ids, Decoded=[tokenizer.decode(ids, skip) for skip in (True, False)])
