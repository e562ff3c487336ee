"""The phrase book: what the documents and the lessons say, in both languages.

Each TOML file here is a chapter. A phrase is a Jinja template in which `{name}` is a value, so
that each language can put its values, and its `{% if name %}` clauses, in its own order.
"""

import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
from jinja2 import Environment, StrictUndefined, Template, UndefinedError

from ktui.language.phrase import Phrase

Layout = TypeVar("Layout")
Show = Callable[[object], object]


class MissingValue(LookupError):
    """A phrase was to say a value that it was not given."""


def read_chapter(name: str, layout: type[Layout]) -> Layout:
    """Read the file `name`.toml as `layout`, such as `dict[str, Phrase]`."""
    path = Path(__file__).parent / f"{name}.toml"
    return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), layout)


def fill(phrase: Phrase, values: Mapping[str, object], show: Show = str) -> str:
    """Say a phrase in the current language. Each value that it says goes through `show`."""
    source = str(phrase)
    if "{" not in source:
        return source  # Most phrases are labels, and compiling them would only take time.
    try:
        return _compiled(source, show).render(values)
    except UndefinedError as error:
        raise MissingValue(str(error)) from error


@cache
def dialect(show: Show = str) -> Environment:
    """Jinja, set up for the way in which phrases are written."""
    return Environment(
        variable_start_string="{",
        variable_end_string="}",
        undefined=_Absent,
        finalize=show,
        optimized=False,  # It takes longer than the few uses of a phrase could repay.
    )


@cache
def _compiled(source: str, show: Show) -> Template:
    return dialect(show).from_string(source)


class _Absent(StrictUndefined):
    """A value that was not given. A phrase can test for it, but not say it."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False
