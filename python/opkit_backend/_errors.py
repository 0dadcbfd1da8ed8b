"""Puts exceptions into words that a message can carry."""

import traceback

_LIMIT = 16 << 10


def fit(text: str) -> str:
    """Makes text short enough to send, and valid UTF-8."""
    return text[:_LIMIT].encode(errors="backslashreplace").decode()


def summary(error: BaseException) -> str:
    return fit("".join(traceback.format_exception_only(error)).strip())


def stack(error: BaseException) -> str:
    return fit("".join(traceback.format_exception(error))[-_LIMIT:])
