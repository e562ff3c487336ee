"""Who does what: the grid, a block, its warps and their threads."""

import re
from collections.abc import Iterator

from ktui.documents.markup import Markup
from ktui.lessons.subject import Subject
from ktui.lessons.wording import say
from ktui.source.anatomy.actions import Action, Space
from ktui.source.anatomy.body import BLOCK_ID, THREAD_ID, accumulator
from ktui.source.anatomy.find_arithmetic import WARP_ID
from ktui.source.anatomy.flow import read, written
from ktui.source.anatomy.launch_config import WARP_SIZE
from ktui.source.anatomy.regions import RegionKind, placement
from ktui.source.anatomy.survey import Survey

_NAMES_SHOWN = 4


def varies_by(kernel: Survey, step: Action) -> str:
    """Who shares a value of the placement: a whole `block`, a `warp`, or one `thread`."""
    origin = kernel.program.sources_of(step.function, step.statement.value)
    if THREAD_ID.search(WARP_ID.sub("", re.sub(r"threadIdx\.x ?/ ?128", "", origin))):
        return "thread"
    if THREAD_ID.search(origin):
        return "warp"
    return "vector" if "arange" in origin else "block"


def _named(kernel: Survey, sharer: str) -> tuple[str, ...]:
    """The names that are read straight off the ids."""
    steps = [x for x in placement(kernel) if x.statement.operator == "="]
    steps = [each for each in steps if varies_by(kernel, each) == sharer]
    direct = kernel.matching(f"{BLOCK_ID.pattern}|{THREAD_ID.pattern}", steps)
    names = dict.fromkeys(each.statement.target for each in direct or steps)
    return tuple(names)[:_NAMES_SHOWN]


def grid(kernel: Survey) -> Markup:
    text = kernel.launch.grid if kernel.launch else ""
    return say("who.grid" if text else "who.no-launch", grid=text, triton=kernel.kernel.is_python)


def who_does_what(subject: Subject, kernel: Survey) -> Iterator[tuple[str, Markup]]:
    facts = subject.facts
    launch, is_triton = kernel.launch, kernel.kernel.is_python
    threads = launch.threads if launch else None
    tile, patch = facts.get("tile-size", {}), facts.get("register-tiling", {})
    setting = kernel.settings.get("num_warps")
    yield "grid", grid(kernel)
    yield (
        "block",
        say(
            "who.block",
            threads=threads,
            size=(setting and setting.values and setting.text) or (launch and launch.block),
            rows=tile.get("rows"),
            columns=tile.get("columns"),
            row="block-per-row" in facts,
            attention="flash-attention" in facts,
            persistent="persistent-kernel" in facts,
            outputs=written(kernel.all, Space.GLOBAL),
            atomic="atomic-accumulation" in facts,
            place=facts.get("block-swizzle", {}).get("tile") or _named(kernel, "block"),
        ),
    )
    yield (
        "warp",
        say(
            "who.warp",
            warps=threads and -(-threads // WARP_SIZE),
            triton=is_triton,
            tile=facts.get("warp-tiling", {}).get("sizes"),
            row="warp-per-row" in facts,
            group="wgmma" in facts,
            shape=facts.get("tensor-cores", {}).get("shape"),
            place=_named(kernel, "warp"),
        ),
    )
    if not is_triton:
        yield (
            "thread",
            say(
                "who.thread",
                patch=patch.get("patch"),
                fragment=bool(kernel.products),
                sums="tensor-memory" not in facts and kernel.carried,
                place=_named(kernel, "thread"),
            ),
        )
    if RegionKind.PRODUCER in subject.regions:
        yield "producer", producer(subject, kernel)
        yield "consumer", consumer(subject, kernel)


def producer(subject: Subject, kernel: Survey) -> Markup:
    steps = list(subject.regions[RegionKind.PRODUCER].steps)
    copies = [each for each in steps if each.writes(Space.SHARED)]
    return say(
        "who.producer",
        test=kernel.roles and kernel.roles[0].statement.value,
        is_else=kernel.roles and kernel.roles[0].body[0] not in kernel.roles[1],
        tma="tma" in subject.facts,
        sources=read(steps, Space.GLOBAL),
        tiles=written(copies, Space.SHARED),
    )


def consumer(subject: Subject, kernel: Survey) -> Markup:
    steps = list(subject.regions[RegionKind.CONSUMER].steps)
    return say(
        "who.consumer",
        specialised=bool(kernel.roles),
        single="tensor-memory" in subject.facts,
        tiles=read(steps, Space.SHARED),
        sums=kernel.carried or tuple(dict.fromkeys(filter(None, map(accumulator, steps)))),
    )
