"""A race: its result, its leaderboard, and what it says of the knobs and the cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from ktui.api.tuning import Applied, why_not_applied
from ktui.display import words
from ktui.display.leaderboard import Leaderboard, short_names
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import figures, ids
from ktui.model.knobs import Knob, KnobKind
from ktui.model.race import Race, Variant, VariantStatus, params_text
from ktui.model.sweep import SharedFailure, case_bests, knob_weights, shared_failures, value_costs
from ktui.model.text import one_line

_ROWS_SHOWN, _FAILURES_SHOWN = 10, 8
_LONGEST_CAUSE, _LONGEST_VALUE = 200, 20
_WEIGHT_CELLS = 8


def headline(race: Race) -> Text:
    """What a race is doing, or its result. The only speed-up shown is the confirming run's."""
    if not race.finished:
        return plain(race.activity, words.ACCENT)
    if race.problem:
        return plain(one_line(race.problem.summary), f"bold {words.BAD}")
    assert race.status and race.speedup and race.verdict
    return joined(
        plain(f" {race.status} ", f"bold reverse {words.STATUS_STYLES[race.status]}"),
        plain(f"{race.speedup.geomean:.3f}x", "bold"),
        plain(figures.interval(race.speedup), words.QUIET),
        plain(race.verdict.word, f"bold {words.VERDICT_STYLES[race.verdict]}"),
        plain(tr("against today's, in {id}", id=ids.short(race.run or "")), words.QUIET),
    )


def variant_count(count: int) -> str:
    """So many variants, in words."""
    return tr("1 variant") if count == 1 else tr("{count} variants", count=count)


def counts(race: Race) -> Text:
    """How many variants stand where."""
    parts = [plain(variant_count(len(race.variants)))]
    if race.space > len(race.variants):
        searched = tr("{count} of {space} variants", count=len(race.variants), space=race.space)
        parts = [plain(searched)]
    failed = sum(each.problem is not None for each in race.variants)
    for status in (VariantStatus.RACING, VariantStatus.TIED, VariantStatus.SAME_CODE):
        if count := sum(each.status is status for each in race.variants):
            parts.append(plain(f"{count} {status.word}", words.QUIET))
    if failed:
        parts.append(plain(tr("{count} failed", count=failed), words.BAD))
    return joined(*parts, between=" · ")


def cause(variant: Variant) -> str:
    """Why a variant has failed, in one line."""
    assert variant.problem
    problem = variant.problem
    message = " · ".join(filter(str.strip, problem.message.splitlines()))
    parts = (problem.place, problem.location, one_line(message)[:_LONGEST_CAUSE])
    return ": ".join(filter(None, parts))


@dataclass(frozen=True)
class KnobWeights:
    """What each knob's worst value costs, and with room for it, what each value does."""

    race: Race

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        weights = knob_weights(self.race) if self.race.timed else {}
        largest = max(weights.values(), default=0) or 1
        shows_values = options.max_width >= 60
        table = words.table(*[""] * (3 + shows_values), numeric=range(2, 3))
        table.show_header = False
        is_long = any(len(knob) > options.max_width / 3 for knob in weights)
        names = short_names(list(weights)) if is_long else {knob: knob for knob in weights}
        for knob, weight in weights.items():
            bar = plain("▇" * round(_WEIGHT_CELLS * weight / largest) or "·", words.ACCENT)
            row = [plain(names[knob]), bar, plain(figures.loss(weight))]
            if shows_values:
                row.append(joined(*_value_cells(self.race, knob), between="  "))
            table.add_row(*row)
        yield table


def _value_cells(race: Race, knob: str) -> list[Text]:
    cells = []
    for cost in value_costs(race, knob):
        if cost.best == race.variants[0]:
            cells.append(plain(cost.value, f"bold {words.GOOD}"))
        else:
            loss = "✗" if cost.loss is None else figures.loss(cost.loss)
            cells.append(joined(plain(cost.value), plain(loss, words.QUIET), between=":"))
    return cells


@dataclass(frozen=True)
class CaseBests:
    """Each case's best variant, and by how much longer the best single one takes there."""

    race: Race

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if len(self.race.case_winners) < 2:
            return
        first = self.race.variants[0]
        others = [each for each in case_bests(self.race) if each.best.number != first.number]
        if not others:
            yield plain(tr("No variant clearly beats the leader in any case."), words.QUIET)
            return
        yield plain(tr("Cases that another variant wins, and the leader's loss"), words.QUIET)
        for each in others:
            own = {k: v for k, v in each.best.params.items() if first.params.get(k) != v}
            loss = plain(figures.loss(each.loss), words.UNSURE)
            yield joined(plain(each.case, "bold"), loss, plain(params_text(own)))


def _failures(race: Race) -> RenderableType | None:
    failures = shared_failures(race)
    lines = [_failure(each) for each in failures[:_FAILURES_SHOWN]]
    if left_out := sum(each.count for each in failures[_FAILURES_SHOWN:]):
        lines.append(plain(tr("{count} more", count=left_out), words.QUIET))
    return Group(*lines) if lines else None


def _failure(failure: SharedFailure) -> Text:
    who, why = params_text(failure.shared), cause(failure.example)
    if failure.count > 1:
        many = variant_count(failure.count)
        who = f"{many} ({who})" if who else many
        why = tr("The first: {cause}", cause=why)
    heading = joined(plain(f"✗ {failure.example.status.word}", words.BAD), plain(who), between="  ")
    return joined(heading, plain(f"  {why}", words.QUIET), between="\n")


def _top_rows(race: Race) -> Leaderboard:
    distinct = [each for each in race.timed if not each.same_as]
    return Leaderboard(race, distinct[:_ROWS_SHOWN])


def warnings(race: Race) -> list[Text]:
    """What the confirming run has against the winner, and where its edit goes beyond the cases."""
    return [plain(f"! {each}", words.UNSURE) for each in (*race.reasons, *race.caveats)]


def so_far(race: Race) -> RenderableType:
    """A race that is going, for the command line."""
    heading = joined(plain(race.id, "bold"), headline(race), counts(race), between="  ")
    return Group(heading, _top_rows(race))


def summary(race: Race) -> RenderableType:
    """All of a race that has ended, for the command line."""
    winner = params_text(race.winner.params) if race.winner else None
    details = [
        (tr("Race"), joined(plain(race.id), counts(race), between=" · ")),
        (tr("Winner"), winner),
        (tr("Environment"), figures.environment(race.environment) if race.environment else None),
    ]
    has_knobs = bool(race.timed and knob_weights(race))
    return words.spaced(
        headline(race),
        _top_rows(race) if race.timed else None,
        _failures(race),
        Group(plain(tr("What a knob's values cost"), words.QUIET), KnobWeights(race))
        if has_knobs
        else None,
        CaseBests(race) if len(race.case_winners) > 1 else None,
        words.diff(race.diff),
        joined(*warnings(race), between="\n"),
        joined(*(plain(f"· {note}", words.QUIET) for note in race.notes), between="\n"),
        words.facts(details),
    )


def next_step(race: Race, can_resume: bool) -> Text:
    """The command that goes on from a race that has ended, or why there is none."""
    command = f"ktui tune {race.kernel}"
    if race.problem:
        resume = tr("To go on: {command}", command=f"{command} --resume {ids.short(race.id)}")
        return plain(resume if can_resume and race.cancelled else "")
    apply = f"{command} --show {ids.short(race.id)} --apply"
    if reason := why_not_applied(race):
        return plain(reason)
    if race.caveats:
        return plain(tr("To write it: {command}", command=apply))
    return plain(tr("To write it and keep it: {command}", command=apply))


def applied(done: Applied) -> Text:
    """What writing a winner has led to."""
    files = ", ".join(done.files)
    if done.decision:
        return plain(tr("Written to {files}, and kept as {id}.", files=files, id=done.decision))
    text = tr("Written to {files}. {id} is open.", files=files, id=done.hypothesis)
    return plain(f"{text} {done.why_open}")


def knob_list(knobs: Sequence[Knob]) -> RenderableType:
    """What can vary, where it stands, and the values that ktui would try."""
    if not knobs:
        return plain(tr("ktui sees no knobs. Race whole files with --variant."))
    files = dict.fromkeys(knob.file for knob in knobs)
    return words.spaced(*(_knobs_in(file, knobs) for file in files))


def today_text(knob: Knob) -> str:
    """A knob's value, as far as the source states it."""
    if knob.tuner:
        return ""
    if not knob.today and knob.kind is KnobKind.LAUNCH:
        return tr("left out")
    says_nothing = knob.today in ("", knob.name.rpartition(".")[2])
    return tr("computed") if says_nothing else one_line(knob.today)


def _knobs_in(file: str, knobs: Sequence[Knob]) -> RenderableType:
    table = words.table(tr("line"), tr("knob"), tr("today"), tr("proposed"), numeric=range(1))
    table.columns[1].no_wrap = True  # The name is to be copied.
    for knob in sorted((each for each in knobs if each.file == file), key=lambda each: each.line):
        today = plain(today_text(knob))
        today.truncate(_LONGEST_VALUE, overflow="ellipsis")
        proposed = tr("its autotune list") if knob.tuner else ",".join(map(str, knob.proposed))
        table.add_row(
            plain(knob.line, words.QUIET), plain(knob.name, "bold"), today, plain(proposed)
        )
    return Group(plain(file, words.ACCENT), table)
