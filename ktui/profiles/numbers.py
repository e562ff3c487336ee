"""Numbers as any locale or spreadsheet writes them. What is missing is None, never zero."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ktui.language import tr
from ktui.model.text import one_line

_AGREEING_SHARE = 0.8
_SHOWN_CHARACTERS = 40
_MISSING = {"", "-", "--", "n/a", "#n/a", "na", "nan", "-nan", "inf", "-inf", "null", "none"}
_PLAIN_SIGNS = str.maketrans(
    {
        **dict.fromkeys("\u00a0\u202f\u2009'’\u066c", " "),
        "\u066b": ".",
        "\u2212": "-",
        "．": ".",
        "，": ",",
    }
)
# Groups are of three digits, or in India of two before the last.
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:\d*|(?!0)\d{{1,3}}(?P<gap>[ {other}])(?:(?:\d{{3}}(?P=gap))*|(?:\d\d(?P=gap))*)"
        rf"\d{{3}})(?:[{mark}]\d*)?(?<=\d)(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class NumberError(ValueError):
    """A cell that is not one number. The reader adds the file and the line to the message."""


class AmbiguousNumber(NumberError):
    """A cell that is two numbers, by which sign is taken for the decimal mark."""


@dataclass(frozen=True)
class Notation:
    """How one file writes numbers. Only the likes of `8,192` and `84.480` depend on it."""

    decimal_mark: str | None

    @classmethod
    def of(cls, samples: Iterable[str], default: str | None = None) -> "Notation":
        """The notation of the samples that can be read in one way only, or else `default`."""
        votes: Counter[str] = Counter()
        for sample in samples:
            if "." in sample or "," in sample:
                readings = _readings(sample)
                if len(readings) == 1:
                    votes.update(readings.keys())
        if not votes:
            return cls(default)
        mark, count = votes.most_common(1)[0]
        return cls(mark if count >= _AGREEING_SHARE * votes.total() else None)

    def read(self, text: str, *, whole: bool = False) -> float | None:
        """The value of a cell. `whole` says that it is a count, which settles `8,192`."""
        if self.decimal_mark == "." or "." not in text:
            try:
                value = float(text)
            except ValueError:
                pass
            else:
                return value if math.isfinite(value) else None
        if text.strip().lower() in _MISSING:
            return None
        readings = _readings(text)
        if self.decimal_mark in readings:
            return readings[self.decimal_mark]
        if not readings:
            raise NumberError(tr("“{text}” is not a number.", text=_shown(text)))
        small, large = min(readings.values(), key=abs), max(readings.values(), key=abs)
        if whole or small == large:
            return large
        raise AmbiguousNumber(
            tr(
                "“{text}” may be {small} or {large}, and the file does not show which. "
                "Export it again under LC_ALL=C.",
                text=_shown(text),
                small=f"{small:g}",
                large=f"{large:g}",
            )
        )

    def count(self, text: str) -> int:
        """The value of a cell that says how many launches there were."""
        value = self.read(text, whole=True)
        if value is None or value < 1 or not value.is_integer():
            raise NumberError(tr("“{text}” is not a number of launches.", text=_shown(text)))
        return int(value)


def _shown(text: str) -> str:
    return one_line(text[:_SHOWN_CHARACTERS])


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes a number of it."""
    plain = text.translate(_PLAIN_SIGNS).strip()
    readings = {}
    for mark, pattern in _NUMBER.items():
        if match := pattern.fullmatch(plain):
            ungrouped = plain.replace(match["gap"] or " ", "")
            value = float(ungrouped.replace(mark, "."))
            if math.isfinite(value):
                readings[mark] = value
    return readings
