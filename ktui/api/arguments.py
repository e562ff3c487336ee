"""Checking what a script passes, which no command-line parser has seen."""

from collections.abc import Iterable
from os import PathLike
from typing import TypeVar

import msgspec

from ktui.errors import InputError

T = TypeVar("T")
AnyPath = str | PathLike[str]


def checked(value: object, kind: type[T], name: str) -> T:
    """Convert the argument called `name` to `kind`, or raise an InputError with the cause."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {error}") from None


def one_or_more(given: str | Iterable[str]) -> tuple[str, ...]:
    """Take a lone string as one item, and not as its letters."""
    return (given,) if isinstance(given, str) else tuple(given)
