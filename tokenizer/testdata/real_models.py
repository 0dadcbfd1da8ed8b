"""Prints the reference's results for a published model, or its speed. The Go tests run this: see docs/tokenizer.md."""

import argparse
import random
import sys
import time
from pathlib import Path

from cases import PROSE, cases, every_character, line, mixed_cases
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer


def compare(path: str, seed: int, count: int, context: str) -> None:
    tokenizer = Tokenizer.from_file(path)
    sys.stdout.write(line(Name="as saved", File=path))
    sys.stdout.writelines(cases(tokenizer, [*PROSE, " ".join(PROSE) * 20]))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    sys.stdout.write(line(Name="whole", File=path, Whole=True))
    sys.stdout.writelines(mixed_cases(tokenizer, random.Random(seed), count))
    if context:
        sys.stdout.writelines(cases(tokenizer, every_character(context), in_full=False))


def measure(path: str) -> None:
    """Times the paragraphs of the manual, and words from the model's own vocabulary, in all its languages."""
    tokenizer, rng = Tokenizer.from_file(path), random.Random(0)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    pages = sorted(Path(__file__).parents[2].glob("docs/*.md"))
    size = tokenizer.get_vocab_size()
    corpora = {
        "English": [text for page in pages for text in page.read_text(encoding="utf-8").split("\n\n")],
        "vocabulary": [tokenizer.decode([rng.randrange(size) for _ in range(40)]) for _ in range(2000)],
    }
    for name, texts in corpora.items():
        times = []
        for _ in range(3):
            start = time.process_time()
            for text in texts:
                tokenizer.encode(text)
            times.append(time.process_time() - start)
        sys.stdout.write(line(Name=name, File=path, Whole=True, Texts=texts, Seconds=min(times)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on the Hugging Face Hub, or the path of a tokenizer.json")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=4000)
    parser.add_argument("--context", default="a{0}1 ", help="every code point goes where this has {0}; empty for none")
    args = parser.parse_args()
    file = args.model if Path(args.model).is_file() else hf_hub_download(args.model, "tokenizer.json")
    if args.speed:
        measure(file)
    else:
        compare(file, args.seed, args.count, args.context)
