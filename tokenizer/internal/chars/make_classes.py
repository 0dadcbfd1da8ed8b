"""Writes classes.txt by asking the reference, Python's tokenizers, about every code point."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from tokenizers import Regex, normalizers, pre_tokenizers

CHARS = [chr(c) for c in range(0x110000) if not 0xD800 <= c <= 0xDFFF]
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
SCRIPTS = "Arabic Cyrillic Greek Han Hangul Hiragana Katakana Latin Thai"


def matching(pattern: str) -> str:
    return str(normalizers.Replace(Regex(f"[^{pattern}]+"), "").normalize_str("".join(CHARS)))


def where(test: Callable[[str], object]) -> Iterator[str]:
    return filter(test, CHARS)


def line(name: str, chars: Iterable[str]) -> str:
    runs = [[c for _, c in run] for _, run in groupby(enumerate(map(ord, chars)), lambda pair: pair[1] - pair[0])]
    return " ".join([name, *(f"{run[0]:X}-{run[-1]:X}" if len(run) > 1 else f"{run[0]:X}" for run in runs)]) + "\n"


def classes() -> Iterator[str]:
    for name in [*CATEGORIES.split(), *SCRIPTS.split()]:
        yield line(name, matching(rf"\p{{{name}}}"))
    yield line("regexp-word", matching(r"\w"))
    words, digits = pre_tokenizers.Whitespace(), pre_tokenizers.Digits()
    punctuation = pre_tokenizers.Punctuation()
    yield line("word", where(lambda c: len(words.pre_tokenize_str(f"a{c}a")) == 1))
    yield line("numeric", where(lambda c: len(digits.pre_tokenize_str(f"a{c}")) == 2))
    yield line("punctuation", where(lambda c: len(punctuation.pre_tokenize_str(f"a{c}")) == 2))
    marks, nfd = normalizers.StripAccents(), normalizers.NFD()
    cleaner = normalizers.BertNormalizer(True, False, False, False)
    stripper = normalizers.BertNormalizer(False, False, True, False)
    yield line("mark", where(lambda c: not marks.normalize_str(c)))
    yield line("bert-noise", where(lambda c: not cleaner.normalize_str(c)))
    yield line("bert-accent", where(lambda c: not stripper.normalize_str(c) and nfd.normalize_str(c) == c))


if __name__ == "__main__":
    Path(__file__).with_name("classes.txt").write_text("".join(classes()))
