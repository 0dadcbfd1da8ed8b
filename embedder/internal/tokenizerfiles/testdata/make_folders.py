"""Writes folders.json: tokenizer folders as people have them, with the ids that transformers gives."""

import json
import tempfile
from pathlib import Path

from tokenizers import BertWordPieceTokenizer, Tokenizer, models, normalizers, pre_tokenizers, processors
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


def subwords(kind: str) -> str:
    """Its lowercasing and its post-processor show whether a class keeps the file's stages."""
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"▁ĠTthecazbr", "he", "Ġc", "▁T", "ĠT"]
    if kind == "BPE":
        merges = [("h", "e"), ("Ġ", "c"), ("Ġ", "T")]
        tokens = list(dict.fromkeys(tokens))
        tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    else:
        tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], 3))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 2)])
    tokenizer.enable_truncation(3)
    return str(tokenizer.to_str())


def token(content: str, **flags: object) -> dict[str, object]:
    return {"content": content, "normalized": False, **flags}


def lines(tokens: list[str], end: str = "\n") -> str:
    return "".join(token + end for token in tokens)


VOCAB, SAVED, CONFIG = "vocab.txt", "tokenizer.json", "tokenizer_config.json"
MAP, ADDED, MODEL = "special_tokens_map.json", "added_tokens.json", "config.json"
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
    "RoBERTa by its model": {SAVED: subwords("BPE"), MODEL: {"model_type": "roberta"}},
    "RoBERTa with a prefix": {
        SAVED: subwords("BPE"),
        CONFIG: {"tokenizer_class": "RobertaTokenizerFast", "add_prefix_space": True},
        MODEL: {"model_type": "roberta"},
    },
    "XLM-RoBERTa by its model": {SAVED: subwords("Unigram"), MODEL: {"model_type": "xlm-roberta"}},
    "XLM-RoBERTa for BERT": {SAVED: subwords("Unigram"), CONFIG: {"tokenizer_class": "XLMRobertaTokenizer"}},
    "plain Unigram": {SAVED: subwords("Unigram"), CONFIG: {**PLAIN, "pad_token": "<pad>", "truncation_side": "left"}},
    "plain BPE": {SAVED: subwords("BPE"), CONFIG: {**PLAIN, "add_prefix_space": True}},
    "unknown class": {SAVED: subwords("Unigram"), CONFIG: {"tokenizer_class": "OurOwnTokenizer"}},
    "MPNet": {VOCAB: lines([*ANGLED, "[UNK]"]), MODEL: {"model_type": "mpnet"}},
}


def case(contents: dict[str, object]) -> dict[str, object]:
    files = {name: text if isinstance(text, str) else json.dumps(text) for name, text in contents.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {MODEL: '{"model_type": "bert"}', **files}.items():
            Path(folder, name).write_bytes(text.encode())
        tokenizer = AutoTokenizer.from_pretrained(folder)
        return {
            "files": files,
            "ids": tokenizer(TEXTS)["input_ids"],
            "short": tokenizer(TEXTS[0], truncation=True, max_length=4)["input_ids"],
            "pad": -1 if tokenizer.pad_token_id is None else tokenizer.pad_token_id,
        }


if __name__ == "__main__":
    cases = ",\n".join(f"{json.dumps(name)}: {json.dumps(case(files))}" for name, files in FOLDERS.items())
    Path(__file__).with_name("folders.json").write_text(
        f'{{"texts": {json.dumps(TEXTS)}, "folders": {{\n{cases}\n}}}}\n'
    )
