"""A race's figures as a page shows them, each linked to the record that it is from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ktui.documents.citations import Citations
from ktui.documents.markup import Markup, code, code_cell, joined, link, text
from ktui.documents.sweeps import ToldRace
from ktui.documents.wording import say
from ktui.model import figures, ids
from ktui.model.race import RacedTime, Variant, params_text
from ktui.model.sweep import ValueCost


@dataclass(frozen=True)
class RaceCitations:
    """Cites one race. Its confirming run goes through `runs`, as any other run does."""

    told: ToldRace
    runs: Citations

    def figure(self, label: str) -> Markup:
        """Link any figure to the race's record."""
        return link(self.runs.page, label, self.told.record)

    def variant(self, variant: Variant) -> Markup:
        """Name a variant by its knobs' values."""
        return _named(variant, code)

    def variant_cell(self, variant: Variant) -> Markup:
        """Name a variant in a table."""
        return _named(variant, code_cell)

    def time(self, time_us: float) -> Markup:
        """Cite a time from the race."""
        return self.figure(figures.duration(time_us))

    def raced(self, time: RacedTime | None) -> Markup:
        """Cite a variant's time, with half the width of its interval."""
        if time is None:
            return Markup("–")
        label = figures.duration(time.time_us)
        if time.low_us is not None and time.high_us is not None:
            label += f" ±{(time.high_us - time.low_us) / 2 / time.time_us:.1%}"
        return self.figure(label)

    def loss(self, loss: float) -> Markup:
        """Cite by how much longer one variant takes than another."""
        return self.figure(f"{loss:+.1%}") if loss else Markup("–")

    def costs(self, costs: Sequence[ValueCost]) -> Markup:
        """Cite what each of a knob's values costs, in one cell."""
        return joined(map(self._cost, costs), say("semicolon"))

    def _cost(self, cost: ValueCost) -> Markup:
        if cost.loss is None:
            price = text(cost.best.status.word)
        elif cost.loss == 0:
            price = say("best-value")
        else:
            price = self.loss(cost.loss)
        return say("field-plain", label=code_cell(str(cost.value)), value=price)

    def ties(self) -> Markup:
        """Name the variants that tied with the winner."""
        named = joined(map(self.variant, self.told.named_ties), say("semicolon"))
        others = len(self.told.ties) - len(self.told.named_ties)
        return say("and-more", named=named, count=others) if others else named

    def confirmation(self) -> Markup:
        """Say what the paired run of the winner measured, or why there is no figure."""
        race, run, attempt = self.told.race, self.told.run, self.told.attempt
        if race.run is None:
            return say("todays-won" if self.told.winner.is_today else "unconfirmed")
        if run is None:
            return say("run-lost", id=race.run)
        if attempt and attempt.voided_by:
            return say("race-voided", id=ids.short(attempt.id))
        outcome = self.runs.outcome(run)
        return say("aside", text=outcome, aside=say("some-cases")) if run.is_partial else outcome

    def decision(self) -> Markup:
        """Name the standing decision that cites the confirming run, if one does."""
        attempt = self.told.attempt
        if attempt is None or attempt.voided_by or attempt.outcome is None:
            return Markup()
        return joined((ids.short(attempt.id), say(attempt.outcome)), say("pause"))


def _named(variant: Variant, as_code: Callable[[str], Markup]) -> Markup:
    values = as_code(params_text(variant.params))
    if not variant.is_today:
        return values
    return say("aside", text=values, aside=say("as-it-was")) if values else say("as-it-was")
