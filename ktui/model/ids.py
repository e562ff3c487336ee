"""Ids such as `D3-k7f`: a kind, a number for people, and a tag that keeps branches apart."""

import re
import secrets
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

T = TypeVar("T")

ID_PATTERN = r"[A-Z]\d{1,9}(?:-[a-z0-9]{3})?"
_MENTIONED_ID = re.compile(rf"(?<![A-Za-z0-9]){ID_PATTERN}(?![A-Za-z0-9])")
_TAG_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
_TAG_LENGTH = 3


def new_id(kind: str, taken: Iterable[str]) -> str:
    """The next id of this kind."""
    last = max((number(other) for other in taken if other.startswith(kind)), default=0)
    tag = "".join(secrets.choice(_TAG_ALPHABET) for _ in range(_TAG_LENGTH))
    return f"{kind}{last + 1}-{tag}"


def is_id(text: str) -> bool:
    """Whether the whole text is an id, with or without a tag."""
    return re.fullmatch(ID_PATTERN, text) is not None


def ids_in(text: str) -> tuple[str, ...]:
    """The ids that `text` mentions, each once."""
    return tuple(dict.fromkeys(_MENTIONED_ID.findall(text)))


def number(full_id: str) -> int:
    """The id's number: 3 for `D3-k7f`."""
    return int(short(full_id)[1:])


def short(full_id: str) -> str:
    """The id without its tag: `D3` for `D3-k7f`."""
    return full_id.partition("-")[0]


def resolve(typed: str, known: Iterable[str]) -> str | None:
    """The one id that `typed` names, in full or without its tag. For many, make an `IdIndex`."""
    return IdIndex(dict.fromkeys(known)).resolve(typed)


class IdIndex(Generic[T]):
    """Finds things by their ids, in full or without the tag, however many there are."""

    def __init__(self, by_id: Mapping[str, T]) -> None:
        self._by_id = by_id
        self._full: dict[str, list[str]] = {}
        self._short: dict[str, list[str]] = {}
        for each in by_id:
            self._full.setdefault(each.casefold(), []).append(each)
            self._short.setdefault(short(each).casefold(), []).append(each)

    def resolve(self, typed: str) -> str | None:
        """The one id that `typed` names."""
        wanted = typed.strip().casefold()
        matches = self._full.get(wanted) or self._short.get(wanted, [])
        return matches[0] if len(matches) == 1 else None

    def get(self, typed: str | None) -> T | None:
        """The one thing that `typed` names."""
        found = self.resolve(typed) if typed else None
        return self._by_id[found] if found else None
