"""Writes what sentence-transformers, transformers and ONNX Runtime give with real models, for each task of embed."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download
from sentence_transformers import CrossEncoder, SentenceTransformer

TEXTS = [
    "Angela Merkel met the board of Siemens in München, and it went very well.",
    "",
    "😀 Zoë Müller flew from São Paulo to 東京 with Air France. What an awful trip!",
    "Кошка спит на подоконнике. قطة نائمة",
    "Berlin has 3.6 million people. " * 30,
]
QUERY = "How many people live in Berlin?"


def rounded(values: Any) -> Any:
    return np.round(np.asarray(values, dtype=np.float64), 6).tolist()


def embeddings(model: str) -> dict[str, Any]:
    vectors = SentenceTransformer(model, device="cpu").encode(TEXTS)
    return {"args": ["--model", model, *TEXTS], "embeddings": rounded(vectors)}


def exported(model: str, file: str) -> dict[str, Any]:
    session = onnxruntime.InferenceSession(hf_hub_download(model, file))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    vectors = [session.run(None, dict(tokenizer(text, return_tensors="np")))[0][0].mean(0) for text in TEXTS]
    return {"args": ["--model", model, "--model-file", file, *TEXTS], "embeddings": rounded(vectors)}


def scores(model: str) -> dict[str, Any]:
    texts = [*TEXTS, TEXTS[-1] * 3]
    logits = CrossEncoder(model, device="cpu", activation_fn=torch.nn.Identity()).predict([(QUERY, t) for t in texts])
    return {"args": ["--model", model, "--score", QUERY, *texts], "scores": rounded(logits)}


def classes(model: str) -> dict[str, Any]:
    best = transformers.pipeline("text-classification", model, device="cpu")(TEXTS)
    return {"args": ["--model", model, "--classify", *TEXTS], "classes": best}


def spans(model: str) -> dict[str, Any]:
    tag = transformers.pipeline("token-classification", model, device="cpu", aggregation_strategy="simple")
    found = [
        [
            {"label": span["entity_group"], "score": rounded(span["score"])}
            | {edge: len(text[: span[edge]].encode()) for edge in ("start", "end")}
            for span in tag(text)
        ]
        for text in TEXTS
    ]
    return {"args": ["--model", model, "--tag", *TEXTS], "spans": found}


if __name__ == "__main__":
    cases = {
        "multilingual": embeddings("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"),
        "export": exported("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        "score": scores("cross-encoder/ms-marco-MiniLM-L6-v2"),
        "classify": classes("distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
        "tag": spans("dslim/bert-base-NER"),
    }
    (Path(__file__).parent / "tasks.json").write_text(json.dumps(cases, ensure_ascii=False) + "\n")
