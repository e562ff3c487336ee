"""Each optimisation of a kernel: where it is, what it does, why, and the counterfactual."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ktui.documents.attempts import Attempt
from ktui.documents.markup import Markup, text
from ktui.lessons import decisions
from ktui.lessons.passages import Passage, Prose, bullets, listing, paragraph, runs_of
from ktui.lessons.study_progress import Background
from ktui.lessons.subject import LessonContext, Subject
from ktui.lessons.wording import fill, read_table, say
from ktui.source.anatomy.analysis import Dialect
from ktui.source.anatomy.found_techniques import FoundTechnique
from ktui.source.anatomy.regions import RegionKind
from ktui.source.anatomy.syntax import Span
from ktui.techniques.technique import Technique

_PLACES_SHOWN = 4
_LINES_OF_A_PLACE = 8
# From the narrowest, as the main loop holds the producer, and the skeleton holds everything.
_HOMES = (
    RegionKind.PRODUCER,
    RegionKind.CONSUMER,
    RegionKind.EPILOGUE,
    RegionKind.MAIN_LOOP,
    RegionKind.BODY,
    RegionKind.LAUNCHER,
)


@dataclass(frozen=True)
class Optimisation:
    """A technique in the source, or a kept change whose lines are still there."""

    id: str
    name: str
    part: RegionKind
    where: tuple[Span, ...]
    what: tuple[Passage, ...]
    why: tuple[str, ...]
    reasoning: str
    price: str
    measured: tuple[Attempt, ...]
    """Kept changes that a run timed against the version without them."""
    dropped: tuple[Attempt, ...]


def read_optimisations(context: LessonContext) -> list[Optimisation]:
    """A beginner gets the foundations first; an expert, what was measured and what is advanced."""
    subject = context.subject
    found = [_of_finding(context, each) for each in subject.anatomy.findings]
    told = [attempt for each in found for attempt in each.measured]
    for attempt in subject.attempts:
        if attempt not in told and (where := decisions.surviving_lines(subject, attempt)):
            found.append(_of_change(context, attempt, where))
    ranks = list(read_table("techniques"))

    def rank(each: Optimisation) -> tuple[float, ...]:
        entry = read_table("techniques").get(each.id, {})
        place = ranks.index(each.id) if entry else len(ranks)
        weight = 1 if each.measured else entry.get("weight", 0 if entry else -1)
        if context.background is not Background.EXPERT:
            return -weight, place
        gain = max((x.speedup.geomean for x in each.measured if x.speedup), default=0)
        return -gain, -weight, -place

    return sorted(found, key=rank)


def _of_finding(context: LessonContext, finding: FoundTechnique) -> Optimisation:
    subject = context.subject
    technique = subject.catalogue.techniques[finding.technique]
    entry = read_table("techniques").get(technique.id, {})
    facts = {"triton": subject.anatomy.language is Dialect.TRITON, **finding.facts}
    where = tuple(Span(finding.file, run[0], run[-1]) for run in runs_of(finding.lines))
    tried = [each for each in subject.attempts if technique.id in each.techniques]
    # A change whose lines are gone measured some other kernel than this one.
    kept = [each for each in tried if each.speedup and decisions.surviving_lines(subject, each)]
    dead_ends = subject.history.dead_ends if subject.history else ()
    what = fill(entry.get("what"), **facts) or say("optimisation.sign", sign=facts.get("sign"))
    why = fill(entry.get("why"), **facts)
    is_known = context.background is Background.EXPERT and why
    return Optimisation(
        id=technique.id,
        name=technique.name,
        part=_home(subject, where, entry.get("parts", ())),
        where=where,
        what=tuple(paragraph(say("optimisation.what", text=what or text(technique.idea)))),
        why=(why, "" if is_known else say("optimisation.idea", idea=_idea(technique), after=why)),
        reasoning=fill(entry.get("without"), **facts) or _by_symptom(technique),
        price=text(technique.cost),
        measured=tuple(kept),
        dropped=tuple(each for each in tried if each in dead_ends),
    )


def _of_change(context: LessonContext, attempt: Attempt, where: list[Span]) -> Optimisation:
    subject = context.subject
    assert subject.history
    known = subject.catalogue.techniques
    technique = next((known[each] for each in attempt.techniques if each in known), None)
    change = subject.history.change(attempt)
    diff = [listing(change.excerpt, "diff")] if change and change.excerpt else []
    what = say("optimisation.change", title=decisions.title(attempt), diff=bool(diff))
    why = (
        say("optimisation.aim", bottleneck=attempt.bottleneck and text(attempt.bottleneck.title)),
        say("optimisation.reason", reason=decisions.clause(attempt.why)),
        say("optimisation.filed", name=text(technique and technique.name), idea=_idea(technique)),
    )
    return Optimisation(
        id=attempt.id,
        name=attempt.title,
        part=_home(subject, tuple(where), ()),
        where=tuple(where),
        what=(*paragraph(say("optimisation.what", text=what)), *diff),
        why=tuple(filter(None, why)) or (say("optimisation.no-reason"),),
        reasoning=_by_symptom(technique),
        price=text(technique and technique.cost),
        measured=(attempt,) if attempt.speedup else (),
        dropped=(),
    )


def _idea(technique: Technique | None) -> Markup:
    """A knob's entry opens by saying that it can be turned, which explains nothing."""
    sentences = re.split(r"(?<=\. )|(?<=。)", technique.idea if technique else "", maxsplit=1)
    return text(
        sentences[-1] if technique and technique.is_knob and sentences[-1] else "".join(sentences)
    )


def _by_symptom(technique: Technique | None) -> Markup:
    treats = technique.treats[:2] if technique else ()
    symptoms = [say(f"symptom.{each}") for each in treats]
    return say("optimisation.symptoms", **dict(zip(("first", "second"), symptoms, strict=False)))


def _home(subject: Subject, where: tuple[Span, ...], preferred: tuple[str, ...]) -> RegionKind:
    """The region whose lesson teaches it."""
    regions = subject.regions
    holding = (
        part
        for part in _HOMES
        if part in regions and any(regions[part].holds(x.file, x.first) for x in where)
    )
    choices = (*map(RegionKind, preferred), *holding, RegionKind.SKELETON, RegionKind.BODY)
    return next(each for each in choices if each in regions)


def shown_places(subject: Subject, optimisation: Optimisation) -> list[Span]:
    """A few of its places, those in its own region first."""
    region = subject.regions[optimisation.part]
    places = sorted(optimisation.where, key=lambda each: not region.holds(each.file, each.first))
    return [
        Span(each.file, each.first, min(each.last, each.first + _LINES_OF_A_PLACE - 1))
        for each in places[:_PLACES_SHOWN]
    ]


def counterfactual(context: LessonContext, optimisation: Optimisation) -> Iterator[Prose]:
    for each in optimisation.measured:
        said = say("optimisation.measured", title=decisions.title(each))
        yield from paragraph(said, decisions.result(context, each))
    if not optimisation.measured:
        yield from paragraph(say("optimisation.reasoned", text=optimisation.reasoning))


def answers(context: LessonContext, optimisation: Optimisation) -> Iterator[Passage]:
    """Where, what, why and the counterfactual."""
    subject, is_beginner = context.subject, context.background is Background.BEGINNER
    marked = shown_places(subject, optimisation)
    below = is_beginner or optimisation.id == "loop-unrolling"  # A pragma says little by itself.
    around = [Span(x.file, x.first - is_beginner, x.last + below) for x in marked]
    other = subject.other_kernel(marked[0].file, (each.first for each in optimisation.where))
    where = say("optimisation.where", lines=context.lines(optimisation.where), other=other)
    yield Prose(where, is_index=True)
    yield from subject.excerpt(around, optimisation.where)
    yield from optimisation.what
    yield from paragraph(say("optimisation.why"), *optimisation.why)
    yield from counterfactual(context, optimisation)
    yield from bullets(
        say(
            "optimisation.tried",
            title=decisions.title(each),
            result=decisions.result(context, each),
        )
        for each in optimisation.dropped
    )
    if not is_beginner:
        yield from paragraph(say("optimisation.price", text=optimisation.price))
