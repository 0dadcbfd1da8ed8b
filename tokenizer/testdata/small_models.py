"""Trains the small tokenizers in this folder, and writes cases.jsonl.gz: the reference's results for variants of them.

Training is not repeatable, so the ids in example_test.go then change.
With --count, it keeps the tokenizers and prints that many other cases for each variant.
"""

import argparse
import gzip
import json
import random
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cases import PROSE, cases, every_character, line, mixed_cases
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

HERE = Path(__file__).parent
Json = dict[str, Any]


def chars_map(replacements: dict[str, str]) -> bytes:
    """Builds SentencePiece's double array wastefully, with a block of 256 units for the children of each node."""
    units, strings, blocks = [256 << 10] + [0] * 511, b"", {b"": 256}
    for old, new in replacements.items():
        key = old.encode()
        for length in range(1, len(key) + 1):
            at = blocks[key[: length - 1]] ^ key[length - 1]
            if key[:length] not in blocks:
                blocks[key[:length]] = len(units)
                units[at] = (at ^ len(units)) << 10 | key[length - 1]
                units += [0] * 256
        units[at] |= 1 << 8
        units[blocks[key]] = 1 << 31 | len(strings)
        strings += new.encode() + b"\0"
    return struct.pack(f"<I{len(units)}I", 4 * len(units), *units) + strings


def train() -> Iterator[tuple[str, Tokenizer]]:
    corpus = [*PROSE * 3, "hello world, the cat sat on the mat and the cats are singing " * 9]
    quiet: Json = {"show_progress": False}

    t = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    t.normalizer, t.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    t.train_from_iterator(corpus, trainers.WordPieceTrainer(vocab_size=400, special_tokens=special, **quiet))
    t.post_processor, t.decoder = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)), decoders.WordPiece()
    yield "wordpiece", t

    t = Tokenizer(models.BPE())
    t.pre_tokenizer, t.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokens = ["<s>", "<pad>", "</s>", AddedToken("<mask>", lstrip=True)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    bpe = trainers.BpeTrainer(vocab_size=450, special_tokens=tokens, initial_alphabet=alphabet, **quiet)
    t.train_from_iterator([*corpus, "aaaaaaa ....... 0000000      x" * 9], bpe)
    t.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    yield "bytelevel", t

    special = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(0xF0))]  # not enough for emoji
    for name, affixes in {
        "bpe": {},
        "affixes": {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"},
    }.items():
        t = Tokenizer(models.BPE(unk_token="<unk>", **affixes))
        t.pre_tokenizer = pre_tokenizers.Whitespace() if affixes else pre_tokenizers.Metaspace()
        t.decoder = decoders.BPEDecoder() if affixes else decoders.Metaspace()
        bpe = trainers.BpeTrainer(vocab_size=520, special_tokens=special[: 3 if affixes else None], **affixes, **quiet)
        t.train_from_iterator(corpus, bpe)
        yield name, t

    t = Tokenizer(models.Unigram())
    t.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    unigram = trainers.UnigramTrainer(vocab_size=520, special_tokens=special, unk_token="<unk>", **quiet)
    t.train_from_iterator([*corpus, "aa aaa ... .. 00 000 " * 9], unigram)
    t.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> <s>:1 $B:1 </s>:2", [("<s>", 1), ("</s>", 2)])
    t.decoder = decoders.Metaspace()
    yield "unigram", t

    t = Tokenizer(models.WordLevel(unk_token="<unk>"))
    t.pre_tokenizer = pre_tokenizers.Whitespace()
    t.train_from_iterator(corpus, trainers.WordLevelTrainer(special_tokens=["<unk>"], **quiet))
    yield "wordlevel", t


def saved(component: Any) -> Json:
    return dict(json.loads(component.__getstate__()))


def added(content: str, *flags: str) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": 0, "content": content, **{name: name in flags for name in names}}


WORDS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
EXPRESSIONS = {
    "Llama 3": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|" + WORDS % "{1,3}",
    "Qwen": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|" + WORDS % "",
    "other contractions": r"'(?i:[sdmt]|ll|ve|re)|" + WORDS % "{1,2}",
    "by case": r"[\p{Lu}\p{Lt}\p{M}]*[\p{Ll}\p{Lo}\p{M}]+(?i:'s)?|\p{Han}+|[\p{P}\p{S}]+|\s+(?=\d)|\P{C}",
    "nested classes": r" ?[^(\s|[.,!?…。\-])]+",
    "escapes": r"\w+|[\x21-\x{2F}\u3000\t]{,2}\.|\s+$|^\D",
    "empty matches": r"a*|(?=\s)",
}


def normalizer_variants() -> Iterator[tuple[str, Any]]:
    n = normalizers
    for plain in [n.NFC, n.NFD, n.NFKC, n.NFKD, n.Lowercase, n.StripAccents, n.Nmt, n.ByteLevel, n.Strip]:
        yield plain.__name__, plain()
    yield "Strip right", n.Strip(left=False)
    yield "cased Bert", n.BertNormalizer(lowercase=False)
    yield "Bert that only strips", n.BertNormalizer(False, False, True, False)
    yield "Replace", n.Sequence([n.Replace("``", '"'), n.Replace(Regex(" {2,}"), " "), n.Replace(Regex(r"\d"), "<>")])
    table = {
        "\x01": "",
        "\x7f": "",
        "\r": " ",
        "\n": " ",
        "\u00a0": " ",
        "e\u0301": "é",
        "½": "1/2",
        "ﬁ": "fi",
        "T": "t",
    }
    yield "Precompiled", n.Precompiled(chars_map(table))


def pre_tokenizer_variants() -> Iterator[tuple[str, Any]]:
    p = pre_tokenizers
    for plain in [p.BertPreTokenizer, p.Whitespace, p.WhitespaceSplit, p.Punctuation, p.Digits]:
        yield plain.__name__, plain()
    yield "single Digits", p.Digits(individual_digits=True)
    yield "CharDelimiterSplit", p.CharDelimiterSplit("e")
    yield "ByteLevel with a prefix", p.Sequence([p.Punctuation("contiguous"), p.ByteLevel(add_prefix_space=True)])
    for scheme in ["always", "first", "never"]:
        yield f"Metaspace {scheme}", p.Metaspace(prepend_scheme=scheme, split=scheme != "first")
    for behavior in ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]:
        yield f"Split {behavior}", p.Split(" ", behavior)
        yield f"Split {behavior} inverted", p.Split(Regex(r"\p{L}"), behavior, invert=True)
    for name, expression in EXPRESSIONS.items():
        yield f"Split {name}", p.Sequence([p.Split(Regex(expression), "isolated"), p.ByteLevel(False, use_regex=False)])


def variants() -> Iterator[tuple[str, str, Json]]:
    """Gives a name, a trained tokenizer, and the parts to put in its place. Those of "model" are merged into it."""
    for base in ["wordpiece", "bytelevel", "bpe", "affixes", "unigram", "wordlevel"]:
        yield base, base, {}
    for name, component in normalizer_variants():
        yield f"normalizer {name}", "bytelevel", {"normalizer": saved(component)}
    for name, component in pre_tokenizer_variants():
        yield f"pre-tokenizer {name}", "bytelevel", {"pre_tokenizer": saved(component)}

    n, d = normalizers, decoders
    fallback: Json = {"model": {"byte_fallback": True}, "added_tokens": [added("<s>", "special", "normalized")]}
    llama = {
        "normalizer": saved(n.Sequence([n.Prepend("▁"), n.Replace(" ", "▁")])),
        "pre_tokenizer": None,
        "decoder": saved(d.Sequence([d.Replace("▁", " "), d.ByteFallback(), d.Fuse(), d.Strip(" ", 1, 0)])),
    }
    yield "byte fallback", "bpe", {**llama, **fallback}
    yield "byte fallback in Unigram", "unigram", {**llama, **fallback}
    yield "fused unknowns", "bpe", {"model": {"fuse_unk": True}, "added_tokens": []}
    yield "unknown token in the text", "unigram", {"added_tokens": []}
    yield "no unknown token", "unigram", {"model": {"unk_id": None}}
    yield "ignored merges", "bytelevel", {"model": {"ignore_merges": True, "merges": ["a a"]}}
    yield (
        "short words",
        "wordpiece",
        {"model": {"max_input_chars_per_word": 4}, "decoder": saved(d.WordPiece("#", False))},
    )
    yield "CTC", "wordpiece", {"decoder": saved(d.CTC("[UNK]", "##"))}
    old = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    yield "old Metaspace", "unigram", {"pre_tokenizer": old, "decoder": old}
    untyped = {
        "normalizer": {"strip_left": True, "strip_right": False},
        "post_processor": {"cls": ["", 2], "sep": ["", 3]},
    }
    yield "no types", "wordpiece", untyped
    trim = processors.ByteLevel(trim_offsets=True)
    template = processors.TemplateProcessing(
        "<s> $A", "$B:1 <s> $A", [{"id": "<s>", "ids": [0, 1], "tokens": ["", ""]}]
    )
    yield "trimmed offsets", "bytelevel", {"post_processor": saved(processors.Sequence([trim, template]))}

    tokens = [added("<x>", "rstrip"), added("<x>y", "lstrip", "rstrip", "special"), added("the", "single_word")]
    tokens += [added("Ça Va", "normalized"), added("<Y>", "normalized", "lstrip"), added("ß", "special", "single_word")]
    for base in ["wordpiece", "bytelevel", "unigram"]:
        yield f"added tokens in {base}", base, {"added_tokens": tokens}
    yield "special tokens as text", "wordpiece", {"added_tokens": tokens}

    for side in ["Left", "Right"]:
        for strategy, length in [("LongestFirst", 12), ("LongestFirst", 13), ("OnlyFirst", 14), ("OnlySecond", 14)]:
            truncation = {"max_length": length, "strategy": strategy, "direction": side, "stride": 0}
            yield f"truncation {strategy} {side} {length}", "wordpiece", {"truncation": truncation}
        truncation = {"max_length": 24, "strategy": "LongestFirst", "direction": side, "stride": 3}
        yield f"overflow {side}", "bytelevel", {"truncation": truncation}
        padding = {"direction": side, "pad_id": 1, "pad_type_id": 3, "pad_token": "<pad>"}
        yield (
            f"padding {side}",
            "bytelevel",
            {"padding": {**padding, "strategy": {"Fixed": 17}, "pad_to_multiple_of": 4}},
        )
    yield (
        "padding to a multiple",
        "wordpiece",
        {"padding": {**padding, "strategy": "BatchLongest", "pad_to_multiple_of": 8}},
    )


def results(seed: int, count: int, context: str = "", only: str = "") -> Iterator[str]:
    for name, base, parts in variants():
        if not re.search(only, name):
            continue
        file = json.loads((HERE / f"{base}.json").read_text(encoding="utf-8"))
        tokenizer = Tokenizer.from_str(json.dumps(file | parts | {"model": file["model"] | parts.get("model", {})}))
        tokenizer.encode_special_tokens = as_text = name == "special tokens as text"
        overflow = name.startswith("overflow")
        yield line(Name=name, File=f"testdata/{base}.json", Parts=parts, AsText=as_text, KeepOverflow=overflow)
        yield from mixed_cases(tokenizer, random.Random(f"{seed} {name}"), count, overflow)
        if context:
            yield from cases(tokenizer, every_character(context), in_full=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--context", help="also put every code point where this has {0}")
    parser.add_argument("--only", default="", help="a regular expression for the names of the variants")
    args = parser.parse_args()
    if args.count:
        sys.stdout.writelines(results(args.seed, args.count, args.context, args.only))
    else:
        for trained_name, trained in train():
            (HERE / f"{trained_name}.json").write_text(trained.to_str() + "\n", encoding="utf-8")
        (HERE / "cases.jsonl.gz").write_bytes(gzip.compress("".join(results(0, 20)).encode(), mtime=0))
