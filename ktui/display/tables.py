"""Tables as data, which a command prints and a screen sorts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.text import Text

T = TypeVar("T")


@dataclass(frozen=True)
class Column(Generic[T]):
    """A table's column, which makes a cell of each item."""

    title: str
    value: Callable[[T], Any]
    """What it is sorted by."""
    cell: Callable[[T], Text]
    is_numeric: bool = True


@dataclass(frozen=True)
class TableView(Generic[T]):
    """A titled table, with a row for each item."""

    title: str
    columns: Sequence[Column[T]]
    items: Sequence[T]
