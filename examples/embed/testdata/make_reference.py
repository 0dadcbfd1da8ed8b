"""Writes the ids and embeddings that sentence-transformers gives with the real MiniLM."""

import json
from pathlib import Path

from sentence_transformers import SentenceTransformer

TEXTS = [
    "A cat sleeps on the warm windowsill.",
    "",
    "Ça va? Ångström, naïve CAFÉ, İstanbul",
    "東京タワーは高い。한국어 中文",
    "so good 😀👍🏽 ❤\ufe0f",
    "tab\tbell\x07 zero\u200bwidth [SEP] [MASK] [sep]",
    "Interest rates rose again, and the markets did not like it. " * 40,
    "x" * 101,
]

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
reference = {
    "texts": TEXTS,
    "ids": model.tokenizer(TEXTS, truncation=True, max_length=model.max_seq_length)["input_ids"],
    "embeddings": [[round(x, 7) for x in row] for row in model.encode(TEXTS).tolist()],
}
(Path(__file__).parent / "minilm.json").write_text(json.dumps(reference) + "\n")
