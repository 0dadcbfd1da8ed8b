"""Writes a tiny GPT-2 with random weights, exported with and without its cache, and what transformers generates.

Run it in this folder. It needs torch, optimum-onnx and the transformers that goes with that.
"""

import json
import shutil
import tempfile
from pathlib import Path

import tokenizers
import torch
import transformers
from optimum.exporters.onnx import main_export

PROMPTS = ["a", "the cat", "hello there"]


def main() -> None:
    vocabulary = {letter: i for i, letter in enumerate("abcdefghijklmnopqrstuvwxyzĠ.")}
    words = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    words.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    words.decoder = tokenizers.decoders.ByteLevel()
    words.add_special_tokens(["."])
    words.save("tokenizer.json", pretty=False)

    torch.manual_seed(3)
    end = vocabulary["."]
    sizes = {"vocab_size": len(vocabulary), "n_positions": 32, "n_embd": 8, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(**sizes, initializer_range=0.5, tie_word_embeddings=False, eos_token_id=end)
    model = transformers.GPT2LMHeadModel(config).eval()
    Path("config.json").write_text(json.dumps(sizes | {"eos_token_id": end}) + "\n")
    texts = {}
    for prompt in PROMPTS:
        ids = model.generate(torch.tensor([words.encode(prompt).ids]), max_new_tokens=16, do_sample=False)
        texts[prompt] = words.decode(ids[0].tolist())
    Path("texts.json").write_text(json.dumps(texts) + "\n")

    for name, task in {"cached": "text-generation-with-past", "plain": "text-generation"}.items():
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            main_export(folder, f"{folder}/export", task=task)
            Path(name).mkdir(exist_ok=True)
            shutil.copy(f"{folder}/export/model.onnx", name)


if __name__ == "__main__":
    main()
