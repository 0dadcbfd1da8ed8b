"""Writes folders.json: tokenizer folders as people have them, with the ids that transformers gives."""

import json
import tempfile
from pathlib import Path

from tokenizers import BertWordPieceTokenizer
from transformers import AutoTokenizer

TEXTS = [
    "The cat é 中 zebra",
    "[CLS] [MASK] [mask] [PAD] [UNK] [SEP]",
    "<s> <unk> <mask> <MASK> <pad> </s>",
    "[E1]cat[e1] [E2] <new> <NEW> thecat",
]
WORDS = ["the", "The", "cat", "##cat", "e", "é", "中", "[", "]", "<", ">", "[E1]"]
BERT = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
ANGLED = ["<pad>", "<unk>", "<s>", "</s>", "<mask>", *WORDS]
NAMES = {"unk_token": "<unk>", "cls_token": "<s>", "sep_token": "</s>", "pad_token": "<pad>", "mask_token": "<mask>"}
NEXT = len(BERT)


def saved(tokens: list[str], *added: str, lowercase: bool = True) -> str:
    names = NAMES if tokens is ANGLED else {}
    tokenizer = BertWordPieceTokenizer({token: i for i, token in enumerate(tokens)}, lowercase=lowercase, **names)
    tokenizer.add_tokens(list(added))
    return str(tokenizer.to_str())


def token(content: str, **flags: object) -> dict[str, object]:
    return {"content": content, "normalized": False, **flags}


def lines(tokens: list[str], end: str = "\n") -> str:
    return "".join(token + end for token in tokens)


VOCAB, SAVED, CONFIG = "vocab.txt", "tokenizer.json", "tokenizer_config.json"
MAP, ADDED = "special_tokens_map.json", "added_tokens.json"
EXTRA = {"additional_special_tokens": ["[E2]", "[E1]", "<new>"]}
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}
DECODER = {"added_tokens_decoder": {NEXT: token("<new>", normalized=True), NEXT + 1: token("[E2]", special=True)}}
FOLDERS: dict[str, dict[str, object]] = {
    "additional": {VOCAB: lines(BERT), CONFIG: EXTRA},
    "additional beside tokenizer.json": {SAVED: saved(BERT), CONFIG: EXTRA},
    "additional in the map": {VOCAB: lines(BERT), MAP: EXTRA},
    "additional with ids": {VOCAB: lines(BERT), CONFIG: EXTRA, ADDED: {"<new>": NEXT, "[E2]": NEXT + 1}},
    "additional in the map with ids": {VOCAB: lines(BERT), MAP: EXTRA, ADDED: {"<new>": NEXT, "[E2]": NEXT + 1}},
    "additional in both": {VOCAB: lines(BERT), CONFIG: {"additional_special_tokens": ["<new>"]}, MAP: EXTRA},
    "extra list": {VOCAB: lines(BERT), CONFIG: {"extra_special_tokens": ["<new>", "[E1]"]}},
    "extra and additional": {VOCAB: lines(BERT), CONFIG: {**EXTRA, "extra_special_tokens": ["<mask>"]}},
    "empty extra": {VOCAB: lines(BERT), CONFIG: {**EXTRA, "extra_special_tokens": {}}},
    "own roles": {VOCAB: lines(BERT), CONFIG: {"z_token": "<new>", "extra_special_tokens": {"a_token": "[E2]"}}},
    "bos and eos": {VOCAB: lines(BERT), CONFIG: {"eos_token": "</s>", "bos_token": "<s>", "mask_token": None}},
    "added beside tokenizer.json": {SAVED: saved(BERT, "<new>"), ADDED: {"[E2]": NEXT + 1}},
    "added with a gap": {VOCAB: lines(BERT), ADDED: {"<new>": NEXT + 5, "[E1]": NEXT + 2}},
    "decoder": {VOCAB: lines(BERT), CONFIG: DECODER, ADDED: {"<mask>": NEXT + 2}, MAP: {"mask_token": "<pad>"}},
    "decoder beside tokenizer.json": {SAVED: saved(BERT, "<pad>", "<s>", "<mask>"), CONFIG: DECODER},
    "other names": {VOCAB: lines(ANGLED), CONFIG: NAMES},
    "other names in the map": {VOCAB: lines(ANGLED), MAP: {k: token(v, normalized=True) for k, v in NAMES.items()}},
    "other names as objects": {
        VOCAB: lines(ANGLED),
        CONFIG: {k: token(v, __type="AddedToken") for k, v in NAMES.items()},
    },
    "other names beside tokenizer.json": {SAVED: saved(ANGLED), CONFIG: {**NAMES, "cls_token": "<mask>"}},
    "the map overrides": {VOCAB: lines(BERT + ANGLED[:5]), CONFIG: {"cls_token": "[CLS]"}, MAP: NAMES},
    "split special tokens": {SAVED: saved(BERT, "<new>"), CONFIG: {**EXTRA, "split_special_tokens": True}},
    "lowercase by default": {SAVED: saved(BERT, lowercase=False), CONFIG: {"tokenizer_class": "BertTokenizerFast"}},
    "cased": {SAVED: saved(BERT), CONFIG: {"tokenizer_class": "DistilBertTokenizer", "do_lower_case": False}},
    "plain class": {SAVED: saved(ANGLED, lowercase=False), CONFIG: {**PLAIN, **EXTRA, "do_lower_case": True}},
    "plain class with names": {SAVED: saved(BERT), CONFIG: {**PLAIN, "cls_token": "<s>", "unk_token": "<unk>"}},
    "blank lines and spaces": {VOCAB: lines([*BERT[:6], "", *BERT[6:], "", ""], " \r\n"), CONFIG: EXTRA},
}


def case(contents: dict[str, object]) -> dict[str, object]:
    files = {name: text if isinstance(text, str) else json.dumps(text) for name, text in contents.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {**files, "config.json": '{"model_type": "bert"}'}.items():
            Path(folder, name).write_bytes(text.encode())
        return {"files": files, "ids": AutoTokenizer.from_pretrained(folder)(TEXTS)["input_ids"]}


if __name__ == "__main__":
    cases = ",\n".join(f"{json.dumps(name)}: {json.dumps(case(files))}" for name, files in FOLDERS.items())
    Path(__file__).with_name("folders.json").write_text(
        f'{{"texts": {json.dumps(TEXTS)}, "folders": {{\n{cases}\n}}}}\n'
    )
