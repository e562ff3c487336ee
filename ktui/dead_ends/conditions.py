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
from functools import cached_property
from itertools import groupby

from ktui.errors import InputError
from ktui.language import tr
from ktui.model import ids

FORMS = (
    "gpu changed | triton >= 3.7 | cuda >= 13.1 | case added | mbu > 80 | occupancy > 50"
    " | B2 resolved | another keep"
)

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_NAME = r"[a-z][\w.]*"
_NUMBER_OR_VERSION = r"\d{1,12}(?:\.\d{1,12}){0,3}"
_COMPARISON = re.compile(rf"({_NAME}) ?(>=|<=|>|<) ?({_NUMBER_OR_VERSION}) ?%?")
_VERSION_PARTS = 4
_PACKAGES = ("triton", "cuda", "torch")


@dataclass(frozen=True)
class Facts:
    """What the tests are checked against today. What is not known makes no test true."""

    gpu: str | None = None
    versions: Mapping[str, str | None] = field(default_factory=dict)
    cases: tuple[str, ...] = ()
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    bottlenecks: Mapping[str, bool] = field(default_factory=dict)
    """Whether each is resolved."""
    decisions: Mapping[str, bool] = field(default_factory=dict)
    """In the log's order, whether each is a keep that still stands."""

    @cached_property
    def resolved(self) -> ids.IdIndex[bool]:
        """`bottlenecks`, by their ids as they may be typed."""
        return ids.IdIndex(self.bottlenecks)

    @cached_property
    def next_keep(self) -> ids.IdIndex[str | None]:
        """For each decision, the first keep after it that still stands."""
        following: dict[str, str | None] = {}
        keep = None
        for decision_id, is_kept in reversed(list(self.decisions.items())):
            following[decision_id] = keep
            if is_kept:
                keep = decision_id
        return ids.IdIndex(following)

    @cached_property
    def first_keep(self) -> str | None:
        """The first keep of all that still stands."""
        return next((each for each, is_kept in self.decisions.items() if is_kept), None)


@dataclass(frozen=True)
class GpuChanged:
    """Holds once the GPU is another than the one named."""

    was: str

    def __str__(self) -> str:
        return shlex.join(["gpu", "not", self.was])

    def met(self, facts: Facts) -> str | None:
        """Why the test holds, in words for the user, or None if it does not."""
        if facts.gpu in (None, self.was):
            return None
        return tr("the GPU is now {name}", name=facts.gpu)


@dataclass(frozen=True)
class Crossed:
    """Holds once a package's version or a metric has crossed a value."""

    name: str
    sign: str
    value: str

    def __str__(self) -> str:
        return f"{self.name} {self.sign} {self.value}"

    def met(self, facts: Facts) -> str | None:
        """Why the test holds, in words for the user, or None if it does not."""
        compare = _COMPARISONS[self.sign]
        if version := facts.versions.get(self.name):
            holds = compare(_release(version), _release(self.value))
            return tr("{name} is now {value}", name=self.name, value=version) if holds else None
        metric = facts.metrics.get(self.name)
        if metric is None or not compare(metric, float(self.value)):
            return None
        return tr("{name} is now {value}", name=self.name, value=f"{metric:.4g}")


def _release(version: str) -> tuple[int, ...]:
    """The numbers that a version starts with: (2, 13, 0, 0) for "2.13.0+cpu"."""
    numeric_part = re.split(r"[^\d.]", version)[0]
    numbers = [int(part) for part in re.findall(r"\d+", numeric_part)]
    return tuple(numbers + [0] * (_VERSION_PARTS - len(numbers)))


@dataclass(frozen=True)
class CaseAdded:
    """Holds once the spec has a case beyond those known."""

    known: tuple[str, ...]

    def __str__(self) -> str:
        names = ",".join(map(_without_commas, self.known))
        # The last comma keeps a case named `or` from being read as that word.
        return shlex.join(["case", "beyond", f"{names},"])

    def met(self, facts: Facts) -> str | None:
        """Why the test holds, in words for the user, or None if it does not."""
        known = set(map(_without_commas, self.known))
        new = [name for name in facts.cases if _without_commas(name) not in known]
        return tr("{cases} was added", cases=", ".join(new)) if new else None


def _without_commas(case_name: str) -> str:
    return case_name.replace(",", " ")


@dataclass(frozen=True)
class Resolved:
    """Holds once this bottleneck is resolved."""

    bottleneck: str

    def __str__(self) -> str:
        return f"{self.bottleneck} resolved"

    def met(self, facts: Facts) -> str | None:
        """Why the test holds, in words for the user, or None if it does not."""
        full_id = facts.resolved.resolve(self.bottleneck)
        if full_id and facts.bottlenecks[full_id]:
            return tr("{id} is resolved", id=full_id)
        return None


@dataclass(frozen=True)
class KeptAfter:
    """Holds once there is a keep after this decision, which is None if the log was empty."""

    decision: str | None

    def __str__(self) -> str:
        return f"keep after {self.decision}" if self.decision else "any keep"

    def met(self, facts: Facts) -> str | None:
        """Why the test holds, in words for the user, or None if it does not."""
        kept = facts.next_keep.get(self.decision) if self.decision else facts.first_keep
        return tr("{id} was kept", id=kept) if kept else None


ConditionTest = GpuChanged | Crossed | CaseAdded | Resolved | KeptAfter


def parse(text: str, today: Facts | None = None) -> tuple[ConditionTest, ...]:
    """Read tests that are joined by `or`. Raises InputError for anything else.

    With `today`, the text is new: its relative forms are bound, and its names are checked.
    """
    normalised = unicodedata.normalize("NFKC", text).replace("≥", ">=").replace("≤", "<=")
    try:
        words = shlex.split(normalised)
    except ValueError:
        raise _not_a_test(text) from None
    groups = groupby(words, key=lambda word: word.casefold() == "or")
    return tuple(_parse_test(list(group), today) for is_or, group in groups if not is_or)


def spelt(tests: tuple[ConditionTest, ...]) -> str:
    """The tests as they are stored, which `parse` reads back."""
    return " or ".join(map(str, tests))


def _not_a_test(text: str) -> InputError:
    return InputError(
        tr("{text!r} is no test that ktui can check. It knows: {forms}", text=text, forms=FORMS)
    )


def _parse_test(words: list[str], today: Facts | None) -> ConditionTest:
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
            bottleneck = today.resolved.resolve(name) if today else words[0]
            if bottleneck is None:
                raise InputError(tr("There is no bottleneck {id}.", id=words[0]))
            return Resolved(bottleneck)
        case ["gpu", "changed"] if today:
            if not today.gpu:
                raise _needs_a_run()
            return GpuChanged(today.gpu)
        case ["case", "added"] if today:
            if not today.cases:
                raise _needs_a_run()
            return CaseAdded(today.cases)
        case ["another", "keep"] if today:
            decisions = list(today.decisions)
            return KeptAfter(decisions[-1] if decisions else None)
    return _parse_comparison(" ".join(folded), today)


def _needs_a_run() -> InputError:
    return InputError(tr("That test needs a run to compare with. Benchmark first."))


def _parse_comparison(text: str, today: Facts | None) -> Crossed:
    comparison = _COMPARISON.fullmatch(text)
    if not comparison:
        raise _not_a_test(text)
    name, sign, value = comparison.groups()
    if name in _PACKAGES:
        return Crossed(name, sign, value)
    is_version = value.count(".") > 1
    if is_version:
        raise _not_a_test(text)
    if today and name not in today.metrics:
        known = ", ".join([*_PACKAGES, *today.metrics])
        raise InputError(
            tr("There is no metric {name}. There are: {known}.", name=name, known=known)
        )
    return Crossed(name, sign, value)
