"""What a race's table says of its knobs. These figures rank variants, and none is a verdict."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ktui.model.knobs import KnobValue
from ktui.model.race import Params, Race, Variant


@dataclass(frozen=True)
class ValueCost:
    """The best variant that has one value of a knob.

    `loss` is by how much longer it takes than the best of all: 0.18 for 18%. It is None if no such
    variant was timed, and `best` is then one that failed.
    """

    value: KnobValue
    best: Variant
    loss: float | None


@dataclass(frozen=True)
class CaseBest:
    """A case's fastest variant. `loss` is by how much longer the race's first takes there."""

    case: str
    best: Variant
    time_us: float
    loss: float


@dataclass(frozen=True)
class SharedFailure:
    """The variants that failed in one way. `example` is the first, and all have the `shared`."""

    count: int
    example: Variant
    shared: Params


def loss_of(variant: Variant, first: Variant) -> float | None:
    """Return by how much longer a variant takes than another, in long turns if both had them."""
    if variant.sustained and first.sustained:
        return variant.sustained.time_us / first.sustained.time_us - 1
    if variant.time and first.time:
        return variant.time.time_us / first.time.time_us - 1
    return None


def in_order(values: Iterable[KnobValue]) -> list[KnobValue]:
    """Return each value once, the numbers first."""
    return sorted(set(values), key=lambda value: (isinstance(value, str), value))


def knob_values(race: Race) -> dict[str, list[KnobValue]]:
    """Return the values that were tried, for each knob that took more than one."""
    tried: dict[str, list[KnobValue]] = {}
    for variant in sorted(race.variants, key=lambda each: each.number):
        for name, value in variant.params.items():
            tried.setdefault(name, []).append(value)
    return {name: in_order(values) for name, values in tried.items() if len(set(values)) > 1}


def value_costs(race: Race, knob: str) -> list[ValueCost]:
    """Return what each value of a knob costs, in the best variant that has it."""
    best: dict[KnobValue, Variant] = {}
    for variant in race.variants:
        if knob in variant.params and (variant.time or variant.problem):
            best.setdefault(variant.params[knob], variant)
    return [
        ValueCost(value, best[value], loss_of(best[value], race.variants[0]))
        for value in in_order(best)
    ]


def knob_weights(race: Race) -> dict[str, float]:
    """Return the cost of each knob's worst value that works, the largest first."""
    weights = {
        knob: max((cost.loss or 0 for cost in value_costs(race, knob)), default=0)
        for knob in knob_values(race)
    }
    return dict(sorted(weights.items(), key=lambda item: -item[1]))


def best_by_pair(race: Race, across: str, down: str) -> dict[tuple[KnobValue, KnobValue], Variant]:
    """Return the best variant for each pair of two knobs' values, for a heat map."""
    best: dict[tuple[KnobValue, KnobValue], Variant] = {}
    for variant in race.variants:
        has_both = across in variant.params and down in variant.params
        if has_both and (variant.time or variant.problem):
            best.setdefault((variant.params[across], variant.params[down]), variant)
    return best


def case_bests(race: Race) -> list[CaseBest]:
    """Return the best variant of each case, set against the best single one."""
    found = []
    for case, number in race.case_winners.items():
        best = race.variant(number)
        time_us = best.cases[case].time_us
        loss = race.variants[0].cases[case].time_us / time_us - 1
        found.append(CaseBest(case, best, time_us, loss))
    return found


def shared_failures(race: Race) -> list[SharedFailure]:
    """Group the failed variants whose causes differ only in numbers, the commonest first."""
    groups: dict[tuple[object, ...], list[Variant]] = {}
    for variant in race.variants:
        if problem := variant.problem:
            words = re.sub(r"[-+.\d]", "", problem.message)
            groups.setdefault((variant.status, problem.line, words), []).append(variant)
    varying, found = knob_values(race), []
    for first, *others in sorted(groups.values(), key=len, reverse=True):
        shared = {
            name: value
            for name, value in first.params.items()
            if name in varying and all(each.params.get(name) == value for each in others)
        }
        found.append(SharedFailure(1 + len(others), first, shared))
    return found
