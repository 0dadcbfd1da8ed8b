"""Writes tiny seeded models, and the embeddings that sentence-transformers gives with them."""

import json
import shutil
import string
import tempfile
from pathlib import Path

import torch
import transformers
from sentence_transformers import SentenceTransformer

HERE = Path(__file__).parent
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "dog", "sleep", ".", ":"]
TOKENS += [*string.ascii_lowercase, *("##" + letter for letter in string.ascii_lowercase)]
TEXTS = ["The cat sleeps.", "", "dog", "Café 東京 😀", "the dog " * 50, "a quick brown fox jumps"]
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


def modules(*kinds: str) -> str:
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    prefix = "sentence_transformers.models."
    return json.dumps([{"name": k, "path": paths[k], "type": prefix + k} for k in kinds])


def pooling(**settings: object) -> str:
    return json.dumps({"word_embedding_dimension": 24, **settings})


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def save(name: str, model: transformers.PreTrainedModel, dtype: torch.dtype) -> Path:
    for key, weight in model.named_parameters():  # the defaults leave biases at 0 and norms at 1
        torch.nn.init.normal_(weight, mean=float("orm.weight" in key), std=0.3)
    torch.nn.Module.to(model, dtype)
    model.save_pretrained(HERE / name)
    return HERE / name


def case(name: str, folder: Path, changes: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        write(Path(copy), changes)
        model = SentenceTransformer(copy, device="cpu", model_kwargs={"dtype": torch.float64})
        vectors = [[round(x, 6) for x in row] for row in model.encode(TEXTS).tolist()]
    fields = {"name": name, "model": folder.name, "changes": changes}
    return json.dumps({**fields, "texts": TEXTS, "embeddings": vectors})


def main() -> None:
    torch.manual_seed(1)
    sizes = {"vocab_size": len(TOKENS), "max_position_embeddings": 40}
    config = transformers.BertConfig.from_dict(
        sizes | {"hidden_size": 24, "num_hidden_layers": 2} | {"num_attention_heads": 3, "intermediate_size": 40}
    )
    bert = save("bert", transformers.BertModel(config), torch.float32)
    transformers.BertTokenizer({token: i for i, token in enumerate(TOKENS)}).save_pretrained(bert)
    pipeline = {
        "modules.json": modules("Transformer", "Pooling", "Normalize"),
        "1_Pooling/config.json": pooling(pooling_mode_mean_tokens=True),
        "sentence_bert_config.json": '{"max_seq_length": 32}',
    }
    write(bert, pipeline)

    small = transformers.DistilBertConfig.from_dict(sizes | {"dim": 16, "n_layers": 2, "n_heads": 2, "hidden_dim": 20})
    distil = save("distilbert", transformers.DistilBertForMaskedLM(small), torch.float16)
    write(distil, {"vocab.txt": "\n".join(TOKENS) + "\n"})

    first = pooling(pooling_mode_cls_token=True, pooling_mode_max_tokens=True)
    every = {
        "modules.json": modules("Transformer", "Pooling"),
        "1_Pooling/config.json": pooling(pooling_mode=MODES[::-1]),
    }
    prompt = json.dumps({"prompts": {"ask": "query: "}, "default_prompt_name": "ask"})
    cases = [
        case("mean", bert, {}),
        case("flags", bert, {"1_Pooling/config.json": first}),
        case("one name", bert, {"1_Pooling/config.json": pooling(pooling_mode="cls")}),
        case("every pooling, not normalised", bert, every),
        case("prompt", bert, {"config_sentence_transformers.json": prompt}),
        case("bare float16 DistilBERT with a head", distil, {}),
    ]
    for activation in ("gelu_new", "relu", "silu"):
        changed = config.to_diff_dict() | {"hidden_act": activation, "layer_norm_eps": 0.1}
        cases.append(case(activation, bert, {"config.json": json.dumps(changed)}))
    write(HERE, {"cases.jsonl": "\n".join(cases) + "\n"})


if __name__ == "__main__":
    main()
