"""A closed-book exam. Every question is about this kernel, and every answer is in its lessons."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from ktui.documents.markup import Markup, text
from ktui.lessons import decisions
from ktui.lessons.diagram import data_flow, host_flow
from ktui.lessons.optimisations import (
    Optimisation,
    counterfactual,
    read_optimisations,
    shown_places,
)
from ktui.lessons.passages import Passage, bullets, listing, paragraph
from ktui.lessons.region_notes import size
from ktui.lessons.subject import LessonContext
from ktui.lessons.walk import barrier
from ktui.lessons.wording import say
from ktui.source.anatomy.actions import ActionKind, Space
from ktui.source.anatomy.survey import Survey

LETTERS = "ABCD"
_TO_RECOGNISE = 3
_TO_REASON_ABOUT = 4
_DEAD_ENDS = 3


@dataclass(frozen=True)
class Question:
    """Without choices it is answered in the reader's own words."""

    prompt: tuple[Passage, ...]
    answer: tuple[Passage, ...]
    choices: tuple[Markup, ...] = ()
    right: int = 0


def open_question(
    prompt: str, answer: Iterable[Passage], shown: Iterable[Passage] = ()
) -> Question:
    return Question((*paragraph(prompt), *shown), tuple(answer))


def with_choices(question: Question, right: object, wrong: Iterable[object]) -> Question:
    """Shuffled, and the same way each time, so that writing the exam again changes no byte."""
    choices = list(dict.fromkeys(map(text, (right, *wrong))))[: len(LETTERS)]
    if len(choices) < 2:
        return question
    random.Random(repr((question.prompt, choices))).shuffle(choices)
    return replace(question, choices=tuple(choices), right=choices.index(text(right)))


def set_exam(context: LessonContext) -> tuple[Question, ...]:
    subject, kernel = context.subject, context.subject.kernel
    optimisations = read_optimisations(context)
    entry = subject.anatomy.program.entry
    questions = []
    if diagram := data_flow(kernel) if kernel else host_flow(entry):
        name = kernel.kernel.name if kernel else entry.name
        questions.append(open_question(say("exam.flow", name=name), [listing(diagram)]))
    if kernel:
        questions += _on_structure(context, kernel)
    # Reasoning names a technique, so it is asked of others than those to be recognised.
    reasoned = optimisations[:_TO_REASON_ABOUT]
    rest = optimisations[_TO_REASON_ABOUT:]
    questions += islice(_recognising(context, rest, optimisations), _TO_RECOGNISE)
    for each in reasoned:
        prompt = say("exam.without", name=text(each.name), measured=bool(each.measured))
        why = paragraph(say("optimisation.why"), *each.why)
        questions.append(open_question(prompt, [*each.what, *why, *counterfactual(context, each)]))
    for attempt in (subject.history.dead_ends if subject.history else ())[-_DEAD_ENDS:]:
        prompt = say("exam.dead-end", title=text(attempt.title))
        questions.append(open_question(prompt, bullets(decisions.why_dropped(context, attempt))))
    return tuple(questions)


def _multiples(number: int) -> list[int]:
    return [number * 2, number // 2, number * 4] if number > 1 else [2, 4, 8]


def _on_structure(context: LessonContext, kernel: Survey) -> Iterator[Question]:
    launch, name = kernel.launch, kernel.kernel.name
    if launch and launch.threads:
        answer = say(
            "exam.threads-answer", threads=launch.threads, lines=context.lines(launch.spans)
        )
        question = open_question(say("exam.threads", name=name), paragraph(answer))
        wrong = [each for each in (*_multiples(launch.threads), 128, 64) if each <= 1024]
        yield with_choices(question, launch.threads, wrong)
    shared = kernel.buffers_in(Space.SHARED)
    if total := kernel.shared_bytes:
        declared = tuple(f"{each.type} {each.place.name}{each.shape}" for each in shared)
        sizes = tuple(x.text for x in kernel.settings.values() if x.name in " ".join(declared))
        parts = tuple(say("exam.part", name=x.place.name, size=size(x.size_bytes)) for x in shared)
        prompt = say("exam.shared", declared=declared, sizes=sizes)
        question = open_question(prompt, paragraph(say("exam.shared-answer", parts=parts)))
        yield with_choices(question, size(total), map(size, (total // 4, total // 2, total * 2)))
    if kernel.main_loop and kernel.carried:
        answer = say("loop.carried", names=kernel.carried)
        yield open_question(say("exam.carried", name=name), paragraph(answer))
    guards = [each for each in kernel.guards if each.step in kernel.in_loop]
    barriers = [each.step for each in guards if each.protects or each.publishes]
    barriers += (
        x for x in kernel.in_loop if x.role is ActionKind.BARRIER and "wait" in x.statement.text
    )
    for step in barriers[-1:] if guards[1:] else barriers[:1]:
        if purpose := barrier(kernel, step):
            span = step.statement.span
            around = replace(span, first=span.first - 4, last=span.last + 3)
            shown = context.subject.excerpt([around], [span], comments=False)
            yield open_question(say("exam.barrier"), paragraph(purpose), shown)


def _recognising(
    context: LessonContext, asked: list[Optimisation], found: list[Optimisation]
) -> Iterator[Question]:
    """Which technique some lines show. No wrong choice has a line among them."""
    for each in asked:
        places = shown_places(context.subject, each)
        lines = {(x.file, line) for x in places for line in x.lines}
        others = [
            other.name
            for other in found
            if not lines & {(x.file, line) for x in other.where for line in x.lines}
        ]
        if len(others) >= 2:
            shown = context.subject.excerpt(places, places, comments=False)
            question = open_question(say("exam.recognise"), each.what, shown)
            random.Random(each.id).shuffle(others)
            yield with_choices(question, each.name, others)
