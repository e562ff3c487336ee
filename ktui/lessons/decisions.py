"""What the decision log adds to the lessons. Every figure is a run's, and links to it."""

import re
from collections.abc import Iterator

from ktui.documents.attempts import Attempt
from ktui.documents.markup import Markup, text
from ktui.lessons.passages import Lesson, Passage, bullets, heading, paragraph
from ktui.lessons.subject import LessonContext, Subject
from ktui.lessons.wording import say
from ktui.model import figures, ids
from ktui.model.run import Status
from ktui.source.anatomy.syntax import Span

_CASES_SHOWN = 4


def title(attempt: Attempt) -> Markup:
    return say("log.title", id=text(ids.short(attempt.id)), title=text(attempt.title))


def clause(sentence: str) -> Markup:
    """A person's words, to stand before a full stop of ours."""
    return text(sentence.strip().rstrip(".。"))


def ratio(context: LessonContext, attempt: Attempt) -> Markup:
    if attempt.run and attempt.speedup:
        return context.run(attempt.run, f"{attempt.speedup.geomean:.3f}x")
    return Markup("")


def result(context: LessonContext, attempt: Attempt) -> Markup:
    run = attempt.run
    if run is None:
        return say("log.unmeasured")
    if not (run.speedup and run.verdict):
        return say("log.wrong" if run.candidate_is_wrong else "log.untimed", run=context.run(run))
    cases = [
        say(
            "log.case",
            name=case.name,
            before=text(figures.duration(case.baseline.median_us)),
            after=text(figures.duration(case.candidate.median_us)),
        )
        for case in run.cases
        if case.baseline and case.candidate
    ]
    return say(
        "log.measured",
        run=context.run(run),
        device=run.environment and text(run.environment.device_label),
        ratio=ratio(context, attempt),
        interval=text(figures.interval(run.speedup)),
        verdict=text(run.verdict.word),
        status=run.status is not Status.PASS and text(run.status),
        cases=tuple(cases[:_CASES_SHOWN]),
        more=len(cases[_CASES_SHOWN:]),
    )


def why_dropped(context: LessonContext, attempt: Attempt) -> list[Markup]:
    condition = attempt.direction.reconsider_if if attempt.direction else ""
    return [
        result(context, attempt),
        say("log.dropped", reason=clause(attempt.why)),
        say("log.reconsider", condition=clause(condition)),
    ]


def dead_ends(context: LessonContext) -> Iterator[Lesson]:
    history = context.subject.history
    blocks: list[Passage] = []
    for attempt in history.dead_ends if history else ():
        blocks += [heading(title(attempt)), *bullets(why_dropped(context, attempt))]
    if blocks:
        yield Lesson("dead-ends", say("title.dead-ends"), (*paragraph(say("log.intro")), *blocks))


def surviving_lines(subject: Subject, attempt: Attempt) -> list[Span]:
    """The lines that a kept change added and that are still there.

    Where it only removed some, those that now stand around the gap.
    """
    added: list[tuple[str, str]] = []
    beside: list[tuple[str, str]] = []
    for part in re.split(r"(?m)^diff --git .* b/", subject.patches.get(attempt.id, ""))[1:]:
        file, _, rest = part.partition("\n")
        lines = rest.partition("\n@@")[2].split("\n")[1:]
        added += ((file, each[1:]) for each in lines if each.startswith("+"))
        beside += (
            (file, line[1:])
            for at, line in enumerate(lines)
            if line.startswith(" ")
            and any(x.startswith("-") for x in lines[max(at - 1, 0) : at + 2])
        )
    found = []
    for file, line in added or beside:
        rows = [each.strip() for each in subject.sources.get(file, "").split("\n")]
        # A line that stands twice, such as a closing brace, cannot be told from its twin.
        if re.search(r"\w", line) and rows.count(line.strip()) == 1:
            number = rows.index(line.strip()) + 1
            found.append(Span(file, number, number))
    return found
