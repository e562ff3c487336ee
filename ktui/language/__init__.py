"""Saying things in English or in Chinese, whichever is the `current_language()`.

- A message in the code goes through `tr()`. Its English is the key into the files in `zh/`.
- Text that is data, such as a technique's name, is a `phrase.Phrase`.
- The sentences of the documents and the lessons are phrases too, and are all in `book/`.

The worker imports this module under the project's Python, so it needs only the standard library.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import cache
from pathlib import Path


class Language(str, Enum):
    """A language that ktui speaks. Its value is what `--lang` and ktui.toml call it."""

    EN = "en"
    ZH = "zh"


_current = Language.EN
_spoken: ContextVar[Language | None] = ContextVar("spoken", default=None)


def set_language(language: Language) -> None:
    """Choose the language of everything this process says from now on."""
    global _current
    _current = language


def current_language() -> Language:
    """The language to speak: that of the innermost `speaking`, or else the process's."""
    return _spoken.get() or _current


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """Use another language for a while. Other threads, such as the screen's, keep theirs."""
    token = _spoken.set(language)
    try:
        yield
    finally:
        _spoken.reset(token)


def tr(text: str, /, **values: object) -> str:
    """Translate `text`, then fill in its `{placeholders}`."""
    if current_language() is Language.ZH:
        text = _chinese().get(text, text)
    return text.format(**values) if values else text


def translatable(text: str) -> str:
    """Mark text that is defined before the language is known, and passed to `tr` when shown."""
    return text


@cache
def _chinese() -> dict[str, str]:
    translations: dict[str, str] = {}
    for path in Path(__file__).with_name("zh").glob("*.json"):
        translations.update(json.loads(path.read_bytes()))
    return translations
