"""Writes tiny seeded models with heads, Dense modules and ONNX exports, and the references' results with them.

Run make_models.py first: the BERT models here take the tokenizer of its folder "bert".
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tokenizers
import torch
import transformers
from make_models import HERE, TEXTS, save, write
from onnxruntime.quantization import quantize_dynamic
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

WIDTH, LONGEST = 8, 32
SHORT_TEXTS = ["The cat sleeps.", "", "dog", "Café 東京 😀 cat", "a <pad> dog jumps"]
QUERY = "the cat " * 6
TAGS = ["O", "B-PER", "I-PER", "I-LOC", "DATE"]
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
CORPUS = ["the cat sleeps. The dog jumps, a quick brown fox"]
Case = dict[str, Any]


def rounded(values: Any) -> Any:
    return np.round(np.asarray(values, dtype=np.float64), 6).tolist()


def train_tokenizer(family: str) -> Any:
    if family in ("bert", "distilbert"):
        names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (family == "bert")
        return transformers.AutoTokenizer.from_pretrained(HERE / "bert", model_input_names=names)
    if family == "roberta":
        bpe = tokenizers.ByteLevelBPETokenizer()
        bpe.train_from_iterator(CORPUS, vocab_size=290, min_frequency=1, special_tokens=SPECIAL, show_progress=False)
        model = json.loads(bpe.to_str())["model"]
        return transformers.RobertaTokenizer(vocab=model["vocab"], merges=[tuple(pair) for pair in model["merges"]])
    pieces = [*SPECIAL, "▁the", "▁cat", "▁dog", "▁", *sorted(set(CORPUS[0].replace(" ", "")))]
    return transformers.XLMRobertaTokenizer(vocab=[(piece, -1 - i / 8) for i, piece in enumerate(pieces)])


def make(name: str, family: str, auto: Any, labels: list[str] | None = None) -> Path:
    tokenizer = train_tokenizer("roberta" if family == "mpnet" else family)
    tokenizer.model_max_length = LONGEST
    sizes: dict[str, Any] = {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes["hidden_dim" if family == "distilbert" else "intermediate_size"] = 12
    sizes["max_position_embeddings"] = LONGEST if family in ("bert", "distilbert") else LONGEST + 2
    if "roberta" in family:
        sizes["type_vocab_size"] = 1
    if labels:
        sizes["id2label"] = dict(enumerate(labels))
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **sizes)
    shutil.rmtree(HERE / name, ignore_errors=True)
    folder = save(name, auto.from_config(config), torch.float32)
    tokenizer.save_pretrained(folder)
    described = json.loads((folder / "tokenizer.json").read_text())
    write(folder, {"tokenizer.json": json.dumps(described, ensure_ascii=False) + "\n"})
    return folder


class Exported(torch.nn.Module):  # type: ignore[misc]
    """Takes a model's inputs by position, and gives the named outputs."""

    def __init__(self, model: Any, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**{name: value.long() for name, value in zip(self.inputs, values, strict=True)})
        if "last_hidden_state" in result:
            hidden, mask = result["last_hidden_state"], values[min(1, len(values) - 1)].ne(0).unsqueeze(-1)
            result["sentence_embedding"] = (hidden * mask).sum(1) / mask.sum(1)
        return tuple(result.get(name, result[0]) for name in self.outputs)


def export(folder: Path, file: str, inputs: dict[str, torch.dtype], outputs: list[str], fixed: int = 0) -> Path:
    """With fixed, the export takes just that many texts, of LONGEST tokens."""
    saved_as = json.loads((folder / "config.json").read_text())["architectures"][0]
    model = getattr(transformers, saved_as).from_pretrained(folder, attn_implementation="eager")
    sample = torch.ones(fixed or 2, LONGEST if fixed else 5)
    sample[-1, -1] = 0  # so that the mask is not traced away
    (folder / file).parent.mkdir(exist_ok=True)
    torch.onnx.export(
        Exported(model, list(inputs), outputs).eval(),
        tuple(sample.to(dtype) for dtype in inputs.values()),
        folder / file,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes={} if fixed else {name: {0: "texts", 1: "tokens"} for name in inputs},
        dynamo=False,
    )
    return folder / file


def squeeze(source: Path, target: Path) -> None:
    """Copies a reranker's export, with logits of the shape [texts]."""
    model = onnx.load(source)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([1], dtype=np.int64), "label_axis"))
    model.graph.node.append(onnx.helper.make_node("Squeeze", ["logits", "label_axis"], ["scores"]))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["texts"]))
    onnx.save(model, target)


def embeddings(folder: Path) -> Case:
    texts = [*TEXTS, SHORT_TEXTS[-1]]
    vectors = SentenceTransformer(str(folder), device="cpu").encode(texts)
    return {"model": folder.name, "texts": texts, "embeddings": rounded(vectors)}


def scores(folder: Path) -> Case:
    reranker = CrossEncoder(str(folder), device="cpu", activation_fn=torch.nn.Identity())
    logits = reranker.predict([(QUERY, text) for text in TEXTS])
    return {"model": folder.name, "query": QUERY, "texts": TEXTS, "scores": rounded(logits)}


def classes(folder: Path, **settings: str) -> Case:
    changes = {"config.json": json.dumps(json.loads((folder / "config.json").read_text()) | settings)}
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        write(Path(copy), changes)
        found = transformers.pipeline("text-classification", copy, device="cpu")(TEXTS, top_k=None, truncation=True)
    return {"model": folder.name, "changes": changes if settings else {}, "texts": TEXTS, "classes": found}


def spans(folder: Path) -> Case:
    tag = transformers.pipeline("token-classification", str(folder), device="cpu", aggregation_strategy="simple")
    found = [
        [
            {"label": span["entity_group"], "score": rounded(span["score"])}
            | {edge: len(text[: span[edge]].encode()) for edge in ("start", "end")}
            for span in tag(text)
        ]
        for text in SHORT_TEXTS
    ]
    return {"model": folder.name, "texts": SHORT_TEXTS, "spans": found}


def head_cases() -> list[Case]:
    cases = []
    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], torch.int64)
    for family in ("bert", "distilbert", "roberta", "xlm-roberta"):
        labels = ["bad", "fair", "good"] if family in ("distilbert", "roberta") else ["relevant"]
        classifier = make(f"{family}-classifier", family, transformers.AutoModelForSequenceClassification, labels)
        tagger = make(f"{family}-tagger", family, transformers.AutoModelForTokenClassification, TAGS)
        cases += [classes(classifier), spans(tagger)]
        if len(labels) == 1:
            cases.append(scores(classifier))
        if family == "bert":
            squeeze(export(classifier, "onnx/model.onnx", inputs, ["logits"]), classifier / "squeezed.onnx")
            export(tagger, "model.onnx", inputs, ["output_0"])
            cases += [case | {"file": "onnx/model.onnx"} for case in (classes(classifier), scores(classifier))]
            cases.append(spans(tagger) | {"file": "model.onnx"})
        elif family == "distilbert":
            cases += [classes(classifier, problem_type=kind) for kind in ("multi_label_classification", "regression")]
        else:
            cases.append(embeddings(tagger))
    return cases


def dense_cases() -> list[Case]:
    folder = make("dense", "bert", transformers.AutoModel)
    steps = [
        modules.Transformer(str(folder)),
        modules.Pooling(WIDTH, "cls"),
        modules.Dense(WIDTH, 6),
        modules.Normalize(),
        modules.Dense(6, 6, bias=False, activation_function=torch.nn.GELU(), use_residual=True),
        modules.Dense(6, 4, activation_function=torch.nn.Identity(), use_residual=True),
    ]
    SentenceTransformer(modules=steps, device="cpu").save(str(folder), create_model_card=False)
    export(folder, "model.onnx", {"input_ids": torch.int64, "attention_mask": torch.int64}, ["token_embeddings"])
    return [embeddings(folder), embeddings(folder) | {"file": "model.onnx"}]


def export_cases() -> list[Case]:
    mpnet = make("mpnet", "mpnet", transformers.AutoModel)
    usual = {"input_ids": torch.int64, "attention_mask": torch.int64}
    path = export(mpnet, "onnx/model.onnx", usual, ["pooler_output", "last_hidden_state"])
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx_data")
    cases = [embeddings(mpnet)]

    folder = make("exports", "bert", transformers.AutoModel)
    narrow = {"input_ids": torch.int32, "attention_mask": torch.bool, "position_ids": torch.int32}
    files = [
        export(folder, "narrow.onnx", narrow, ["hidden"]),
        export(folder, "unmasked.onnx", {"input_ids": torch.int64}, ["last_hidden_state"]),
        export(folder, "fixed.onnx", usual, ["last_hidden_state"], fixed=2),
        export(folder, "pooled.onnx", usual, ["sentence_embedding"]),
    ]
    cases += [embeddings(folder) | {"file": file.name} for file in files]

    quantize_dynamic(export(folder, "model.onnx", usual, ["last_hidden_state"]), folder / "quantized.onnx")
    session = onnxruntime.InferenceSession(folder / "quantized.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, model_input_names=list(usual))
    alone = [session.run(None, dict(tokenizer(text, return_tensors="np")))[0][0].mean(0) for text in SHORT_TEXTS]
    return [*cases, {"model": "exports", "file": "quantized.onnx", "texts": SHORT_TEXTS, "embeddings": rounded(alone)}]


def main() -> None:
    torch.manual_seed(2)
    cases = head_cases() + dense_cases() + export_cases()
    write(HERE, {"tasks.jsonl": "".join(json.dumps(case) + "\n" for case in cases)})


if __name__ == "__main__":
    main()
