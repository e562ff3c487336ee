"""Values that have lost a race, for someone who proposes one of them again."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from ktui.language import tr
from ktui.loop.state import KernelState
from ktui.model import figures
from ktui.model.knobs import KnobValue
from ktui.model.race import Params, Race, VariantStatus, params_text
from ktui.model.sweep import ValueCost, knob_values, value_costs

# A value's clause ends at punctuation, or after so many characters.
_CLAUSE = r"((?:[^,;.。、]|\.(?=\w)){0,32})"
_WORD = re.compile(r"[A-Za-z0-9_]+(?:\.[A-Za-z0-9_]+)*")
_LEAST_LOSS = 0.01


@dataclass(frozen=True)
class RacedValue:
    """What a value cost in a race, in the best variant that had it.

    `loss_percent` is by how much longer it took than the race's first, which has the value `best`.
    It is None if every variant with the value failed, and `status` then says how. That variant also
    differs from the first in `along_with`. A variant with the value won the cases in `best_in`.
    """

    race: str
    knob: str
    value: KnobValue
    best: KnobValue | None
    loss_percent: float | None
    status: VariantStatus
    source_hash: str
    is_of_today: bool
    device: str | None
    along_with: Params
    best_in: tuple[str, ...]

    def __str__(self) -> str:
        cost = self.status.word
        if self.loss_percent is not None:
            cost = tr(
                "at best {loss} in time against {knob}={best}",
                loss=figures.loss(self.loss_percent / 100),
                knob=self.knob,
                best=self.best,
            )
            if self.along_with:
                cost = tr("{cost} (with {params})", cost=cost, params=params_text(self.along_with))
        if self.best_in:
            cost = tr("{cost}, but the best in {cases}", cost=cost, cases=", ".join(self.best_in))
        source = tr("today's source") if self.is_of_today else tr("other source")
        return tr(
            "{race} raced {knob}={value}: {cost}, on {source} ({hash}), {device}.",
            race=self.race,
            knob=self.knob,
            value=self.value,
            cost=cost,
            source=source,
            hash=self.source_hash,
            device=self.device,
        )


def raced_values(state: KernelState, idea: str) -> tuple[RacedValue, ...]:
    """Find the values that an idea names, and that lost the latest race which had them."""
    text = unicodedata.normalize("NFKC", idea)
    latest: dict[tuple[str, str], tuple[Race, ValueCost]] = {}
    for race in state.races:
        knobs = knob_values(race) if race.winner else {}
        for knob in knobs:
            named = set(_values_named(text, knob, list(knobs)))
            for cost in value_costs(race, knob) if named else ():
                if str(cost.value).casefold() in named:
                    latest[knob, str(cost.value)] = race, cost
    losers = ((knob, race, cost) for (knob, _), (race, cost) in latest.items() if _has_lost(cost))
    return tuple(_described(state, *each) for each in losers)


def _values_named(text: str, knob: str, knobs: list[str]) -> Iterator[str]:
    """The words after each mention of a knob, up to the next knob. Or before it: "8 warps"."""
    name = knob.rpartition(".")[2]
    others = {each.rpartition(".")[2].casefold() for each in knobs}
    spelt = re.escape(name).replace("_", "[_ ]")
    for mention in re.finditer(rf"(?<!\w){spelt}(?!\w)(?={_CLAUSE})", text, re.I | re.ASCII):
        for word in map(str.casefold, _WORD.findall(mention[1])):
            if word in others:
                break
            yield word
    if name.startswith("num_"):
        yield from re.findall(rf"(\d+)\W*{re.escape(name[4:-1])}", text, re.I | re.ASCII)


def _has_lost(cost: ValueCost) -> bool:
    is_tied = cost.best.status in (VariantStatus.WINNER, VariantStatus.TIED)
    return cost.loss is None or (cost.loss >= _LEAST_LOSS and not is_tied)


def _described(state: KernelState, knob: str, race: Race, cost: ValueCost) -> RacedValue:
    source_hash, first = race.source.source_hash, race.variants[0].params
    # Today's source may also be the raced one with its winner written in.
    raced = {source_hash, *(run.candidate.source_hash for run in state.runs if run.id == race.run)}
    others = {name: value for name, value in cost.best.params.items() if name != knob}
    winners = {case: race.variant(number).params for case, number in race.case_winners.items()}
    return RacedValue(
        race=race.id,
        knob=knob,
        value=cost.value,
        best=first.get(knob),
        loss_percent=None if cost.loss is None else round(100 * cost.loss, 2),
        status=cost.best.status,
        source_hash=source_hash,
        is_of_today=state.is_readable and state.candidate.version().source_hash in raced,
        device=race.environment.device_label if race.environment else None,
        along_with={name: value for name, value in others.items() if first.get(name) != value},
        best_in=tuple(case for case, params in winners.items() if params.get(knob) == cost.value),
    )
