"""A finding: one thing that holds a kernel back, with the figures that show it."""

import re
from dataclasses import dataclass
from enum import StrEnum

from ktui.language import tr
from ktui.model.text import one_line
from ktui.profiles.metrics import MetricValue, MetricValues
from ktui.techniques.technique import Symptom

_NAME_WIDTH, _READ_WIDTH = 48, 2000
_ANONYMOUS = re.compile(r"(?:\(anonymous namespace\)|<?unnamed>)::")
# PyTorch and CUTLASS launch everything through a few templates, and name the work inside.
_OPERATION = re.compile(r"\b(?:\w*Functor\w*|\w+_kernel_(?:cuda|impl)|cutlass_\w+)\b")


class Basis(StrEnum):
    """Whether a figure comes from a counter or from a formula."""

    MEASURED = "measured"
    ESTIMATED = "estimated"

    @property
    def word(self) -> str:
        return tr("measured") if self is Basis.MEASURED else tr("estimate")


@dataclass(frozen=True)
class Quote:
    """A figure. `metric` is its short name, where conditions and comparisons know it."""

    label: str
    text: str
    basis: Basis = Basis.MEASURED
    metric: str | None = None
    value: float | None = None
    counters: tuple[str, ...] = ()

    @classmethod
    def of(cls, value: MetricValue) -> "Quote":
        """A measured metric as a quote."""
        metric = value.metric
        return cls(
            metric.label, str(value), Basis.MEASURED, metric.name, value.number, value.counters
        )


@dataclass(frozen=True)
class Finding:
    """One thing that holds a kernel back, or the whole call if `kernel` is None.

    `target` is the metric that a fix moves.
    """

    symptom: Symptom
    title: str
    explanation: str
    quotes: tuple[Quote, ...]
    target: str
    at_stake: float | None = None
    """A rough share of the profile's time that a fix could save. It only orders findings."""
    basis: Basis = Basis.MEASURED
    kernel: str | None = None

    @property
    def headline(self) -> str:
        """The title, after the kernel's short name."""
        return f"{short_name(self.kernel)}: {self.title}" if self.kernel else self.title


def quotes(values: MetricValues, *names: str) -> tuple[Quote, ...]:
    """Those of the named metrics that the profile has."""
    return tuple(Quote.of(values[name]) for name in names if name in values)


def short_name(kernel: str) -> str:
    """A kernel's name without return type, namespaces, parameters and long template arguments."""
    name = _ANONYMOUS.sub("", one_line(kernel)[:_READ_WIDTH].removeprefix("void "))
    if "(" in name or "<" in name:
        name = re.sub(r"^(?:\w+::)+(?=\w)", "", name)
    brief = name.partition("(")[0] or name
    if len(brief) > _NAME_WIDTH or brief.count("<") != brief.count(">"):
        stem, _, arguments = name.partition("<")
        operations = _OPERATION.findall(arguments.partition(">(")[0])
        bare = stem.partition("(")[0] or name
        brief = f"{operations[-1]}/{stem}" if operations else bare
    return brief if len(brief) <= _NAME_WIDTH else brief[: _NAME_WIDTH - 1] + "…"
