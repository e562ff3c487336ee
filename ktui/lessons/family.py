"""The comparison exam of sister kernels: what sets them apart, and what they share."""

from collections.abc import Iterator, Sequence
from itertools import islice

from ktui.documents.markup import Markup, code, text
from ktui.lessons.diagram import data_flow
from ktui.lessons.exam import Question, open_question, with_choices
from ktui.lessons.optimisations import Optimisation, counterfactual, read_optimisations
from ktui.lessons.passages import heading, listing, paragraph, table
from ktui.lessons.region_notes import size
from ktui.lessons.subject import LessonContext
from ktui.lessons.wording import labels, say
from ktui.source.anatomy.actions import Space

_DIFFERENCES = 6


def set_comparison(contexts: Sequence[LessonContext]) -> tuple[Question, ...]:
    names = tuple(context.subject.name for context in contexts)
    found = [{each.id: each for each in read_optimisations(context)} for context in contexts]
    titles = {each.id: each.name for own in found for each in own.values()}
    questions = list(islice(_differences(contexts, found), _DIFFERENCES))
    common = tuple(text(titles[each]) for each in titles if all(each in own for own in found))
    uses = (
        (
            title,
            *(_place(context, own.get(each)) for context, own in zip(contexts, found, strict=True)),
        )
        for each, title in titles.items()
    )
    if titles:
        answer = [
            *paragraph(say("family.common-answer", names=common)),
            *table([*labels("optimisation"), *map(text, names)], uses),
        ]
        questions.append(open_question(say("family.common", names=names), answer))
    if shapes := list(_shapes(contexts)):
        prompt = say("family.shapes", what=tuple(row[0] for row in shapes[:4]))
        questions.append(open_question(prompt, table(["", *map(text, names)], shapes)))
    flows = {x.subject.name: data_flow(x.subject.kernel) for x in contexts if x.subject.kernel}
    if len(set(flows.values())) > 1:
        drawn = (x for name, flow in flows.items() if flow for x in (heading(name), listing(flow)))
        questions.append(open_question(say("family.flows", names=tuple(flows)), drawn))
    return tuple(questions)


def _place(context: LessonContext, optimisation: Optimisation | None) -> Markup:
    return context.lines(optimisation.where) if optimisation else Markup("–")


def _differences(
    contexts: Sequence[LessonContext], found: list[dict[str, Optimisation]]
) -> Iterator[Question]:
    """Techniques that only one sister has, each sister's first before any one's second."""
    names = [context.subject.name for context in contexts]
    unique = [
        (rank, context, each)
        for context, own in zip(contexts, found, strict=True)
        for rank, each in enumerate(x for x in own.values() if sum(x.id in y for y in found) == 1)
    ]
    for _, context, each in sorted(unique, key=lambda entry: entry[0]):
        answer = [*each.what, *counterfactual(context, each)]
        question = open_question(say("family.which", name=text(each.name)), answer)
        yield with_choices(question, code(context.subject.name), map(code, names))


def _shapes(contexts: Sequence[LessonContext]) -> Iterator[tuple[object, ...]]:
    """The figures in which the sisters differ."""
    kernels = [context.subject.kernel for context in contexts]
    rows: dict[object, list[object]] = {
        say("label.threads"): [x and x.launch and x.launch.threads for x in kernels],
        say(f"space.{Space.SHARED}"): [x and size(x.shared_bytes) for x in kernels],
    }
    for name in dict.fromkeys(name for each in kernels if each for name in each.settings):
        settings = [each and each.settings.get(name) for each in kernels]
        if all(settings):
            rows[code(name)] = [each and code(" / ".join(each.values)) for each in settings]
    return ((label, *row) for label, row in rows.items() if all(row) and len(set(row)) > 1)
