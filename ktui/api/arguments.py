"""Checking what a script passes, which no command-line parser has seen."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import msgspec

from ktui.errors import InputError
from ktui.language import tr

P = ParamSpec("P")
T = TypeVar("T")
AnyPath = str | PathLike[str]

# So that an int serves as a float, and NumPy's numbers as Python's.
_NUMBERS: dict[type, type] = {float: Real, int: Integral}


def checks_arguments(function: Callable[P, T]) -> Callable[P, T]:
    """Have a function raise InputError for an argument that is not of its annotated type."""
    kinds: dict[str, Any] = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (options,) = get_args(parameter.annotation)
            kinds |= options.__annotations__
        else:
            kinds[parameter.name] = parameter.annotation

    @wraps(function)
    def checking(*positional: P.args, **named: P.kwargs) -> T:
        given = dict(zip(kinds, positional, strict=False)) | named
        for name, value in given.items():
            if name not in kinds:
                raise InputError(_unknown(function.__name__, name, kinds))
            if not _is_a(value, kinds[name]):
                raise InputError(_mistyped(function.__name__, name, kinds[name], value))
        return function(*positional, **named)

    return checking


def converted(value: object, kind: type[T], name: str) -> T:
    """Convert the argument called `name` to `kind`, or raise an InputError with the cause."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {error}") from None


def one_or_more(given: str | Iterable[str], name: str) -> tuple[str, ...]:
    """Take a lone string as one item, and not as its letters."""
    items = (given,) if isinstance(given, str) else tuple(given)
    return converted(items, tuple[str, ...], name)


def existing_folder(folder: AnyPath) -> Path:
    """Refuse a mistyped folder, which would otherwise lead to the project around it."""
    path = Path(folder).absolute()
    if not path.is_dir():
        raise InputError(tr("{path} is not a folder.", path=path))
    return path


def _alternatives(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _is_a(value: object, kind: Any) -> bool:
    for each in _alternatives(kind):
        if get_origin(each) is Literal:
            if isinstance(value, str) and value in get_args(each):
                return True
        elif isinstance(value, get_origin(each) or _NUMBERS.get(each, each)):
            return True
    return False


def _unknown(function: str, name: str, known: Iterable[str]) -> str:
    return tr(
        "{function}() has no argument {name}. It has: {known}.",
        function=function,
        name=name,
        known=", ".join(known),
    )


def _mistyped(function: str, name: str, kind: Any, value: object) -> str:
    wanted: list[str] = []
    for each in _alternatives(kind):
        if get_origin(each) is Literal:
            wanted += map(repr, get_args(each))
        else:
            wanted.append("None" if each is NoneType else each.__name__)
    return tr(
        "{function}() needs {wanted} for {name}, and was given {given}.",
        function=function,
        wanted=" | ".join(wanted),
        name=name,
        given=repr(value) if isinstance(value, str | None) else type(value).__name__,
    )
