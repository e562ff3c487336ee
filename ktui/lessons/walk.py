"""A region line by line. The less a reader knows, the more lines get a word."""

import re
from collections.abc import Iterable

from ktui.documents.markup import Markup
from ktui.lessons.passages import Prose, table
from ktui.lessons.study_progress import Background
from ktui.lessons.subject import LessonContext
from ktui.lessons.wording import labels, say
from ktui.source.anatomy.actions import Action, ActionKind, Space, operation
from ktui.source.anatomy.body import accumulator, site
from ktui.source.anatomy.flow import read
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Span

_BARRIERS = {
    "commit-copies": r"cp_async_fence|cp\.async\.commit_group|__pipeline_commit",
    "await-copies": r"cp_async_wait|cp\.async\.wait|__pipeline_wait",
    "open-products": r"warpgroup_arrive|wgmma\.fence",
    "commit-products": r"warpgroup_commit|wgmma\.commit",
    "await-products": r"warpgroup_wait|wgmma\.wait",
    "cluster": r"cluster_sync",
    "warp": r"__syncwarp",
    "expect": r"expect_tx|arrive_tx",
    "arrive-and-wait": r"arrive_and_wait",
    "wait": r"\bwait$|try_wait|consumer_wait|producer_acquire",
    "arrive": r"\barrive$|mbarrier\.arrive|consumer_release|producer_commit",
}
_ARITHMETIC = {
    "mask": r"where\(.*(?:\binf\b|-1e|-1000)",
    "shifted": r"\bexp2?f?\(.* - .*\bmax\(",
    "maximum": r"\btl\.max\(",
    "sum": r"\btl\.sum\(",
    "exponential": r"exp2?f?\(",
    "shuffle": r"__shfl",
}


def barrier(kernel: Survey, step: Action) -> Markup:
    """What a barrier is for."""
    if guard := next((each for each in kernel.guards if each.step is step), None):
        return say("step.barrier", publishes=guard.publishes, protects=guard.protects)
    calls = [operation(each) for each in step.statement.calls[:1]]
    kind = next((x for x, sign in _BARRIERS.items() if re.search(sign, "".join(calls))), None)
    named = re.search(r"(\w+)\[", site(step).text)
    left = re.search(r"wait\w*<(.+)>\(", site(step).text)
    # What follows a wait, or precedes an arrival, tells what the mbarrier stands for.
    at = kernel.all.index(step)
    path = kernel.all[at:] if kind == "wait" else kernel.all[at::-1]
    work = next((x for x in path if x.reads(Space.SHARED) or x.writes(Space.SHARED)), None)
    is_near = work is not None and step.loops[-1:] and step.loops[-1] in work.loops
    values = {
        "name": named and named[1],
        "left": left and left[1] != "0" and left[1],
        "fills": work and is_near and work.writes(Space.SHARED),
        "uses": work and is_near and work.reads(Space.SHARED),
    }
    return say(f"step.{kind}", **values) if kind else Markup("")


def _product(step: Action) -> Markup:
    call = next((x for x in step.statement.calls if x.short_name.startswith("dot")), None)
    operands = [re.sub(r"\.to\(.*", "", each) for each in call.arguments[:2]] if call else []
    return say(
        "step.product",
        **dict(zip(("left", "right"), operands, strict=False)),
        into=step.statement.target or accumulator(step),
        adds=not call or step.statement.operator == "+=" or len(call.arguments) > 2,
        shared=tuple(dict.fromkeys(each.name for each in step.reads(Space.SHARED))),
    )


def _movement(step: Action) -> Markup:
    move = (
        step.moves[0]
        if step.role is not ActionKind.STORE
        else max(step.moves, key=lambda x: x.source.space is Space.REGISTERS)
    )
    kind = f"{move.source.space}-{move.target.space}"
    is_atomic = any("atomic" in call.name for call in step.statement.calls)
    sources = (x.source.name for x in step.moves if x.source.space is move.source.space)
    return say(
        "step.atomic" if is_atomic and step.role is ActionKind.STORE else f"step.{kind}",
        source=tuple(filter(None, dict.fromkeys(sources))),
        target=move.target.name,
        masked=any("mask" in call.keywords for call in step.statement.calls),
        rereads=bool(step.reads(Space.GLOBAL)) and move.target in step.reads(Space.GLOBAL),
    )


def _description(kernel: Survey, step: Action, background: Background) -> str:
    statement = step.statement
    if step.role is ActionKind.BARRIER:
        return barrier(kernel, step)
    if background is Background.EXPERT:
        return ""
    if step in kernel.products:
        return _product(step)
    if accumulator(step) and not step.body:
        return say("step.multiply-add", into=accumulator(step))
    if step.moves and step.role in (ActionKind.LOAD, ActionKind.STORE):
        return _movement(step)
    if statement.operator == "+=" and (
        sources := read([step], Space.GLOBAL) + read([step], Space.SHARED)
    ):
        return say("step.accumulate", sources=sources, into=statement.target)
    if step.role is ActionKind.COMPUTE and background is Background.BEGINNER:
        kinds = (name for name, sign in _ARITHMETIC.items() if re.search(sign, statement.text))
        return next((say(f"step.{each}", target=statement.target) for each in kinds), "")
    return ""


def walk_through(context: LessonContext, kernel: Survey, steps: Iterable[Action]) -> list[Prose]:
    """Neighbouring lines that do the same share a row."""
    rows: list[tuple[list[Span], str]] = []
    for step in steps:
        span = site(step).span
        is_new = not any(span in spans for spans, _ in rows)
        if is_new and (said := _description(kernel, step, context.background)):
            if rows and rows[-1][1] == said:
                rows[-1][0].append(span)
            else:
                rows.append(([span], said))
    home = kernel.kernel.span.file
    cells = ((context.lines(x, named=x[0].file != home), Markup(said)) for x, said in rows)
    return table(labels("line", "does"), cells)
