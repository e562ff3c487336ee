"""A finding: one thing that holds a kernel back, with the figures that show it."""

from dataclasses import dataclass
from enum import StrEnum

from ktui.language import tr
from ktui.model.code import SourceLine
from ktui.profiles.metrics import MetricValue, MetricValues
from ktui.techniques.technique import Symptom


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
    shown_name: str | None = None
    """The kernel's short name, which no other kernel of the profile has."""
    in_use: tuple[str, ...] = ()
    """The techniques that the profile shows to be in use already."""
    lines: tuple[SourceLine, ...] = ()
    """The source lines that most of it comes from, the worst first."""

    @property
    def headline(self) -> str:
        """The title, after the kernel's short name."""
        return f"{self.shown_name}: {self.title}" if self.shown_name else self.title


def quotes(values: MetricValues, *names: str) -> tuple[Quote, ...]:
    """Those of the named metrics that the profile has."""
    return tuple(Quote.of(values[name]) for name in names if name in values)
