"""A whole course: lesson 0, then the lessons in the order that the reader's choices give."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ktui.documents.markup import Markup, code, text
from ktui.language import Language, current_language
from ktui.lessons import decisions
from ktui.lessons.concepts import explained
from ktui.lessons.diagram import data_flow, host_flow
from ktui.lessons.optimisations import Optimisation, answers, read_optimisations
from ktui.lessons.passages import Lesson, Passage, Prose, heading, listing, paragraph, table
from ktui.lessons.region_notes import teach_region
from ktui.lessons.study_progress import Approach, Background
from ktui.lessons.subject import LessonContext
from ktui.lessons.threads import who_does_what
from ktui.lessons.wording import fill, labels, read_table, say
from ktui.source.anatomy.analysis import Dialect
from ktui.source.anatomy.regions import RegionKind

_CORE = (
    RegionKind.MAIN_LOOP,
    RegionKind.BODY,
    RegionKind.PRODUCER,
    RegionKind.CONSUMER,
    RegionKind.EPILOGUE,
)
_FROM_OUTSIDE = (
    RegionKind.LAUNCHER,
    RegionKind.SCHEDULING,
    RegionKind.CONFIG,
    RegionKind.DATA,
    RegionKind.SKELETON,
    *_CORE,
)
_FROM_INSIDE = (
    RegionKind.SKELETON,
    *_CORE,
    RegionKind.CONFIG,
    RegionKind.DATA,
    RegionKind.SCHEDULING,
    RegionKind.LAUNCHER,
)


def compose(context: LessonContext, seen: tuple[str, ...] = ()) -> tuple[Lesson, ...]:
    """The outline's lessons. Concepts are explained in the order of reading: `seen` first."""
    lessons = _outline(context, current_language())
    if context.subject.kernel is None:
        return lessons  # Plain torch code has no warps or tiles to explain.
    ids = [each.id for each in lessons]
    reading = list(dict.fromkeys((*seen, *ids)))
    in_turn = sorted(lessons, key=lambda each: reading.index(each.id))
    return tuple(
        sorted(explained(in_turn, context.background), key=lambda each: ids.index(each.id))
    )


@lru_cache(maxsize=1)
def _outline(context: LessonContext, language: Language) -> tuple[Lesson, ...]:
    """Kept while the reader turns its pages, for which `language` is part of the key."""
    optimisations = read_optimisations(context)
    by_technique = context.approach is Approach.TECHNIQUE and bool(optimisations)
    regions = [_region(context, part, optimisations, by_technique) for part in _order(context)]
    techniques = (Lesson(x.id, x.name, tuple(answers(context, x))) for x in optimisations)
    lessons = [
        *_notation(context),
        *(techniques if by_technique else regions),
        *decisions.dead_ends(context),
    ]
    lessons += regions if by_technique else ()
    return (_overview(context, optimisations, lessons), *lessons)


def _order(context: LessonContext) -> list[RegionKind]:
    """A beginner meets the data early. For an expert it is reference, as are the constants."""
    order = list(_FROM_INSIDE if context.approach is Approach.SKELETON else _FROM_OUTSIDE)
    if context.background is Background.BEGINNER:
        order.remove(RegionKind.DATA)
        order.insert(1, RegionKind.DATA)
    elif context.background is Background.EXPERT:
        order.sort(key=lambda part: part in (RegionKind.CONFIG, RegionKind.DATA))
    return [part for part in order if part in context.subject.regions]


def _region(
    context: LessonContext, part: RegionKind, optimisations: list[Optimisation], is_optional: bool
) -> Lesson:
    blocks = list(teach_region(context, context.subject.regions[part]))
    for each in optimisations:
        if each.part is part and not is_optional:
            blocks += [heading(each.name), *answers(context, each)]
    return Lesson(part, say(f"title.{part}"), tuple(blocks), is_optional)


def _notation(context: LessonContext) -> Iterator[Lesson]:
    """The constructs that this source uses, for a reader who does not know its language."""
    anatomy = context.subject.anatomy
    knows_cuda = context.background is Background.CUDA
    if context.background is Background.EXPERT:
        return
    # CuTe code is CUDA code too.
    new = {anatomy.language, Dialect.CUDA if anatomy.language is Dialect.CUTE else None}
    new -= {Dialect.CUDA} if knows_cuda else set()
    rows = []
    for entry in read_table("notation")["construct"]:
        if entry["dialect"] in new and (found := anatomy.program.search(entry["sign"])):
            meaning = entry["cuda" if knows_cuda and "cuda" in entry else "plain"]
            rows.append((code(entry.get("shown", found[0][1][0].rstrip("("))), fill(meaning)))
    if rows:
        intro = say(f"notation.{anatomy.language}", cuda=knows_cuda)
        blocks = (*paragraph(intro), *table(labels("construct", "meaning"), rows))
        yield Lesson("notation", say("title.notation", dialect=text(anatomy.language)), blocks)


def _overview(
    context: LessonContext, optimisations: list[Optimisation], later: list[Lesson]
) -> Lesson:
    subject, kernel = context.subject, context.subject.kernel
    anatomy, entry = subject.anatomy, subject.anatomy.program.entry
    main = kernel.kernel if kernel else entry
    summary = subject.history.summary if subject.history else ""
    blocks: list[Passage] = [Prose(summary, is_index=True)] if summary else []
    blocks += paragraph(
        say(
            "overview.intro",
            name=main.name,
            lines=context.lines([main.span]),
            dialect=text(anatomy.language),
            entry=entry is not main and entry.name,
            others=len(anatomy.kernels[1:]),
        ),
        "" if any(each.run for each in subject.attempts) else say("overview.no-history"),
    )
    if diagram := data_flow(kernel) if kernel else host_flow(entry):
        blocks += [heading(say("overview.flow")), listing(diagram)]
        blocks += paragraph(
            say(
                "overview.legend",
                triton=anatomy.language is Dialect.TRITON,
                shared=say("space.shared") in diagram,
                tensor=say("space.tensor") in diagram,
                carried="↻" in diagram,
            )
            if kernel
            else ""
        )
    if kernel:
        rows = ((say(f"label.{who}"), does) for who, does in who_does_what(subject, kernel) if does)
        blocks += [heading(say("overview.who")), *table(labels("who", "does"), rows)]
    numbers = {lesson.id: number for number, lesson in enumerate(later, 1)}
    blocks += [heading(say("overview.found"))]
    blocks += table(
        labels("optimisation", "where", "measured", "lesson"),
        (
            (
                x.name,
                context.lines(x.where),
                _gains(context, x),
                numbers.get(x.id) or numbers[x.part],
            )
            for x in optimisations
        ),
        is_index=True,
    ) or paragraph(say("overview.none-found"))
    titles = (say("overview.entry", title=text(x.title), optional=x.is_optional) for x in later)
    outline = (f"{number}. {title}" for number, title in enumerate(titles, 1))
    blocks += [heading(say("overview.outline")), Prose("\n".join(outline), is_index=True)]
    return Lesson("overview", say("title.overview"), tuple(blocks))


def _gains(context: LessonContext, optimisation: Optimisation) -> Markup:
    return Markup(", ".join(decisions.ratio(context, each) for each in optimisation.measured))


def summary(context: LessonContext) -> Lesson:
    """The closing table: every optimisation, and what backs it."""
    rows = (
        (
            each.name,
            context.lines(each.where),
            _gains(context, each) or say("label.reasoning"),
            each.price,
        )
        for each in read_optimisations(replace(context, background=Background.EXPERT))
    )
    blocks = table(labels("optimisation", "where", "effect", "price"), rows)
    return Lesson(
        "summary", say("title.summary"), tuple(blocks or paragraph(say("overview.none-found")))
    )
