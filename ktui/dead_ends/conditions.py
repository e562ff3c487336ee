"""Conditions for reconsidering that ktui can check. They are parsed, and never run as code.

A stored test holds what it is compared with, so it needs nothing else from the past. `gpu changed`
is therefore stored as `gpu not 'NVIDIA H100 80GB HBM3'`.
"""

import operator
import re
import shlex
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby

from ktui.errors import InputError
from ktui.language import tr
from ktui.model import ids

FORMS = (
    "gpu changed | triton >= 3.7 | cuda >= 13.1 | case added | mbu > 80 | occupancy > 50"
    " | B2 resolved | another keep"
)

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_COMPARISON = re.compile(r"([a-z][\w.]*) ?(>=|<=|>|<) ?(\d{1,12}(?:\.\d{1,12}){0,3}) ?%?")
_PACKAGES = ("triton", "cuda", "torch")


@dataclass(frozen=True)
class Facts:
    """The kernel's world today. What is not known makes no test true."""

    gpu: str | None = None
    versions: Mapping[str, str | None] = field(default_factory=dict)
    cases: tuple[str, ...] = ()
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    bottlenecks: Mapping[str, bool] = field(default_factory=dict)
    """Whether each is resolved."""
    decisions: Mapping[str, bool] = field(default_factory=dict)
    """In the log's order, whether each is a keep that still stands."""


@dataclass(frozen=True)
class GpuChanged:
    was: str

    def __str__(self) -> str:
        return shlex.join(["gpu", "not", self.was])

    def met(self, facts: Facts) -> str | None:
        return (
            tr("the GPU is now {name}", name=facts.gpu)
            if facts.gpu not in (None, self.was)
            else None
        )


@dataclass(frozen=True)
class Crossed:
    """A version or a metric against a value."""

    name: str
    sign: str
    value: str

    def __str__(self) -> str:
        return f"{self.name} {self.sign} {self.value}"

    def met(self, facts: Facts) -> str | None:
        compare = _COMPARISONS[self.sign]
        if version := facts.versions.get(self.name):
            holds = compare(_release(version), _release(self.value))
            return tr("{name} is now {value}", name=self.name, value=version) if holds else None
        metric = facts.metrics.get(self.name)
        if metric is None or not compare(metric, float(self.value)):
            return None
        return tr("{name} is now {value}", name=self.name, value=f"{metric:.4g}")


def _release(version: str) -> tuple[int, ...]:
    numbers = [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
    return tuple(numbers + [0] * (4 - len(numbers)))


@dataclass(frozen=True)
class CaseAdded:
    known: tuple[str, ...]

    def __str__(self) -> str:
        # Always quoted, so that a case named `or` stays a name.
        return "case beyond " + shlex.quote(
            ",".join(name.replace(",", " ") for name in self.known) + ","
        )

    def met(self, facts: Facts) -> str | None:
        known = {name.replace(",", " ") for name in self.known}
        new = [name for name in facts.cases if name.replace(",", " ") not in known]
        return tr("{cases} was added", cases=", ".join(new)) if new else None


@dataclass(frozen=True)
class Resolved:
    bottleneck: str

    def __str__(self) -> str:
        return f"{self.bottleneck} resolved"

    def met(self, facts: Facts) -> str | None:
        found = ids.resolve(self.bottleneck, facts.bottlenecks)
        return tr("{id} is resolved", id=found) if found and facts.bottlenecks[found] else None


@dataclass(frozen=True)
class KeptAfter:
    """`decision` is None where the log was still empty."""

    decision: str | None

    def __str__(self) -> str:
        return f"keep after {self.decision}" if self.decision else "any keep"

    def met(self, facts: Facts) -> str | None:
        order = list(facts.decisions)
        start = ids.resolve(self.decision, order) if self.decision else None
        if self.decision and not start:
            return None
        later = order[order.index(start) + 1 :] if start else order
        kept = next((each for each in later if facts.decisions[each]), None)
        return tr("{id} was kept", id=kept) if kept else None


Test = GpuChanged | Crossed | CaseAdded | Resolved | KeptAfter


def parse(text: str, today: Facts | None = None) -> tuple[Test, ...]:
    """Tests joined by `or`. Raises InputError for anything else.

    With `today`, the text is new: its relative forms are bound, and its names are checked.
    """
    try:
        words = shlex.split(
            unicodedata.normalize("NFKC", text).replace("≥", ">=").replace("≤", "<=")
        )
    except ValueError:
        raise _not_a_test(text) from None
    groups = groupby(words, key=lambda word: word.casefold() == "or")
    return tuple(_test(list(group), today) for is_or, group in groups if not is_or)


def spelt(tests: tuple[Test, ...]) -> str:
    return " or ".join(map(str, tests))


def _not_a_test(text: str) -> InputError:
    return InputError(
        tr("{text!r} is no test that ktui can check. It knows: {forms}", text=text, forms=FORMS)
    )


def _test(words: list[str], today: Facts | None) -> Test:
    folded = [word.casefold() for word in words]
    match folded:
        case ["gpu", "not", _]:
            return GpuChanged(words[2])
        case ["case", "beyond", _]:
            return CaseAdded(tuple(filter(None, words[2].split(","))))
        case ["keep", "after", _] if ids.is_id(words[2]):
            return KeptAfter(words[2])
        case ["any", "keep"]:
            return KeptAfter(None)
        case [name, "resolved"] if ids.is_id(name.capitalize()):
            found = ids.resolve(name, today.bottlenecks) if today else words[0]
            if found is None:
                raise InputError(tr("There is no bottleneck {id}.", id=words[0]))
            return Resolved(found)
        case ["gpu", "changed"] if today:
            return GpuChanged(_known(today.gpu))
        case ["case", "added"] if today:
            _known(today.cases)
            return CaseAdded(today.cases)
        case ["another", "keep"] if today:
            return KeptAfter(next(reversed(list(today.decisions)), None))
    return _comparison(" ".join(folded), today)


def _known(value: object) -> str:
    if not value:
        raise InputError(tr("That test needs a run to compare with. Benchmark first."))
    return str(value)


def _comparison(text: str, today: Facts | None) -> Crossed:
    found = _COMPARISON.fullmatch(text)
    if not found or (found[1] not in _PACKAGES and found[3].count(".") > 1):
        raise _not_a_test(text)
    if today and found[1] not in (*_PACKAGES, *today.metrics):
        known = ", ".join([*_PACKAGES, *today.metrics])
        raise InputError(
            tr("There is no metric {name}. There are: {known}.", name=found[1], known=known)
        )
    return Crossed(*found.groups())
