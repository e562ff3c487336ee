"""What a lesson says of one region of the code, before the optimisations in it."""

import re
from collections.abc import Callable, Iterator
from functools import reduce

from ktui.documents.markup import Markup, code, text
from ktui.lessons import threads
from ktui.lessons.diagram import space_name
from ktui.lessons.passages import Passage, Prose, bullets, listing, paragraph, table
from ktui.lessons.study_progress import Approach, Background
from ktui.lessons.subject import LessonContext
from ktui.lessons.walk import walk_through
from ktui.lessons.wording import labels, say
from ktui.source.anatomy.actions import Action, ActionKind, Space
from ktui.source.anatomy.body import extent
from ktui.source.anatomy.find_memory import global_strides
from ktui.source.anatomy.flow import DataBuffer, read, written
from ktui.source.anatomy.lanes import FAR
from ktui.source.anatomy.launch_config import Setting
from ktui.source.anatomy.regions import Region, RegionKind
from ktui.source.anatomy.skeleton import fragment
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Shape, names_in

_TENSOR_WORK = re.compile(r"\.(?:float|half|bfloat16|to|contiguous|clone|sum|mean)\(|torch\.zeros")


def teach_region(context: LessonContext, region: Region) -> Iterator[Passage]:
    kernel = context.subject.kernel
    if kernel is None:
        entry = context.subject.anatomy.program.entry
        yield from paragraph(say("region.no-kernel", name=entry.name, python=entry.is_python))
        yield from _skeleton_first(context, context.subject.anatomy.skeleton)
        yield from context.subject.excerpt(region.spans)
    else:
        yield from _TEACHERS[region.part](context, kernel, region)


def size(size_bytes: int | None) -> Markup:
    if not size_bytes:
        return Markup("")
    return text(f"{size_bytes} B" if size_bytes < 1024 else f"{size_bytes / 1024:.4g} KiB")


def _buffer_row(kernel: Survey, buffer: DataBuffer) -> tuple[object, ...]:
    name, space = buffer.place.name, buffer.place.space
    copies = [each for each in kernel.all if buffer.place in each.writes(space)]
    takers = [each for each in kernel.all if buffer.place in each.reads(space)]
    use = say(
        f"data.{space}",
        is_read=buffer.is_read,
        is_written=buffer.is_written,
        repeated=any(each.loops for each in takers),
        sources=read(copies, Space.GLOBAL) or read(copies, Space.SHARED),
        carried=name in kernel.carried,
    )
    shape = f"{buffer.type} {buffer.shape}"
    given = _given(kernel, name) if space is Space.GLOBAL else ""
    return (
        code(name),
        space_name(kernel, space),
        code(shape),
        size(buffer.size_bytes),
        use,
        code(given),
    )


def _given(kernel: Survey, parameter: str) -> str:
    """What a Triton launcher passes, which is the only sign of a tensor's type and shape."""
    given = kernel.program.arguments(kernel.kernel, parameter) if kernel.kernel.is_python else []
    return (kernel.program.meaning(*given[0]) or given[0])[1] if given else ""


def _data(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    history = context.subject.history
    if history and history.contract:
        yield from paragraph(say("data.contract"))
        yield Prose(history.contract, is_index=True)
    yield from context.subject.excerpt(region.spans)
    rows = (_buffer_row(kernel, each) for each in kernel.buffers)
    yield from table(labels("name", "lives", "type", "size", "use", "given"), rows)
    scattered = [(step, x) for step, x, stride in global_strides(kernel) if stride == FAR]
    accesses = [each.statement for each in kernel.all if each.statement.accesses]
    is_unmasked = all(
        not re.search(r"mask|boundary_check|desc", each.text)
        and all(
            len(x.arguments) <= 1 + (x.short_name != "load")
            for x in each.calls
            if x.name in ("tl.load", "tl.store")
        )
        for each in accesses
    )
    yield from bullets(
        [
            say("data.total", size=size(kernel.shared_bytes)),
            say("data.unmasked") if kernel.kernel.is_python and accesses and is_unmasked else "",
            say(
                "data.scattered",
                accesses=tuple(dict.fromkeys(f"{x.roots[0]}[{x.index}]" for _, x in scattered))[:2],
                lines=scattered and context.lines(step.statement.span for step, _ in scattered),
            ),
        ]
    )


def _effects(kernel: Survey, setting: Setting) -> Markup:
    """What a constant shapes."""
    name = setting.name

    def holds(expression: str) -> bool:
        return name in names_in(expression)

    def is_bound(step: Action) -> bool:
        return bool(step.statement.range and holds(step.statement.range.stop))

    loop = kernel.main_loop and kernel.main_loop.statement.range
    branches = (x.statement.value for x in kernel.all if x.statement.shape is Shape.BRANCH)
    tests = (x for x in branches if set(names_in(x)) - {"not", "and", "or"} <= set(kernel.settings))
    users = (x.statement.target for x in kernel.all if holds(x.statement.value))
    vectors = (
        x.statement.target for x in kernel.matching(rf"^\w+ = (?!.*None).*arange\(0, {name}\)$")
    )
    launch = kernel.launch
    effects = (
        say(f"config.{name}") if name in ("num_warps", "num_stages") else "",
        say("config.shape", names=tuple(x.place.name for x in kernel.buffers if holds(x.shape))),
        say("config.vector", names=tuple(dict.fromkeys(vectors))[:3]),
        say("config.step") if loop and holds(loop.step) else "",
        say("config.grid") if launch and holds(launch.grid) else "",
        say("config.block") if launch and holds(launch.block) else "",
        say("config.branch") if any(map(holds, tests)) else "",
    )
    bound = say("config.bound") if any(map(is_bound, kernel.all)) else Markup("")
    derived = say("config.derived", names=tuple(filter(None, dict.fromkeys(users)))[:3])
    said = list(filter(None, effects)) or [bound or derived]
    return Markup(reduce(lambda a, b: say("config.list", first=Markup(a), second=Markup(b)), said))


def _config(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    yield from paragraph(say("config.intro", triton=kernel.kernel.is_python))
    rows = (
        (
            code(each.name),
            say("config.value", values=code(" / ".join(each.values)), tuned=each.is_tuned),
            _effects(kernel, each),
            context.lines([each.span], named=each.span.file != kernel.kernel.span.file),
        )
        for each in kernel.settings.values()
    )
    yield from table(labels("name", "value", "sets", "line"), rows)


def _skeleton(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    anatomy, loop = context.subject.anatomy, kernel.main_loop
    assert loop
    yield from paragraph(say("skeleton.intro", lines=context.lines(region.spans)))
    yield listing(anatomy.skeleton, anatomy.skeleton_language)
    before = [x for x in kernel.before_loop if not (kernel.roles and x in kernel.roles[1])]
    yield from bullets(
        [
            say(
                "skeleton.before",
                loads=read(before, Space.GLOBAL),
                fills=written(before, Space.SHARED),
            ),
            say(
                "skeleton.loop",
                lines=context.lines([extent(loop)]),
                loads=read(kernel.in_loop, Space.GLOBAL) or read(kernel.in_loop, Space.SHARED),
                carried=kernel.carried,
            ),
            say("skeleton.after", stores=written(kernel.after_loop, Space.GLOBAL)),
        ]
    )


def _source(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    """A region's lines, with those that move data or multiply matrices highlighted."""
    busy = (x for x in region.steps if x.moves or x in kernel.products)
    yield from context.subject.excerpt(region.spans, (each.statement.span for each in busy))


def _skeleton_first(context: LessonContext, skeleton: str) -> Iterator[Passage]:
    if context.approach is Approach.SKELETON:
        yield listing(skeleton, context.subject.anatomy.skeleton_language)
        yield from paragraph(say("loop.in-full"))


def _main_loop(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    loop = region.steps[0]
    bounds = loop.statement.range
    calls = [each.statement.span for each in kernel.all if each.callee is loop.function]
    is_counted = bounds and bounds.start and not re.match(r"[-*/<>]", bounds.step)
    yield from paragraph(
        say("loop.counted", **vars(bounds), stride=kernel.spelt(bounds.step))
        if bounds and is_counted
        else "",
        say("loop.carried", names=kernel.carried),
        say("loop.called", name=loop.function.name, lines=calls[1:] and context.lines(calls)),
    )
    yield from _skeleton_first(context, fragment(loop))
    yield from _source(context, kernel, region)
    # The producer's and the consumer's lessons go through their own lines.
    is_divided = RegionKind.PRODUCER in context.subject.regions
    steps = [each for each in region.steps if each.role is ActionKind.BARRIER or not is_divided]
    yield from walk_through(context, kernel, steps)


def _side(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    describe = threads.producer if region.part is RegionKind.PRODUCER else threads.consumer
    yield from paragraph(describe(context.subject, kernel))
    yield from _source(context, kernel, region)
    told = [*(x for x in kernel.in_loop if x.role is ActionKind.BARRIER), *kernel.after_loop]
    steps = (x for x in region.steps if region.part is RegionKind.PRODUCER or x not in told)
    yield from walk_through(context, kernel, steps)


def _straight(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    steps = list(region.steps)
    stores = written(steps, Space.GLOBAL)
    yield from paragraph(
        say(
            f"region.{region.part}",
            loads=tuple(each for each in read(steps, Space.GLOBAL) if each not in stores),
            stores=stores,
            carried=kernel.carried,
        )
    )
    if region.part is RegionKind.BODY:
        yield from _skeleton_first(context, context.subject.anatomy.skeleton)
    yield from _source(context, kernel, region)
    yield from walk_through(context, kernel, steps)


def _scheduling(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    yield from paragraph(
        threads.grid(kernel), say("scheduling.intro", triton=kernel.kernel.is_python)
    )
    yield from context.subject.excerpt(region.spans)
    if context.background is not Background.EXPERT:
        names: dict[str, dict[str, None]] = {}
        for step in (each for each in region.steps if each.statement.operator == "="):
            names.setdefault(threads.varies_by(kernel, step), {})[step.statement.target] = None
        yield from bullets(say(f"scheduling.{who}", names=tuple(x)) for who, x in names.items())


def _launcher(context: LessonContext, kernel: Survey, region: Region) -> Iterator[Passage]:
    launch, program = kernel.launch, kernel.program
    assert launch
    host = launch.site.caller
    yield from paragraph(
        say(
            "launcher.intro",
            host=host.name,
            kernel=kernel.kernel.name,
            grid=launch.grid,
            threads=launch.threads,
            block=launch.block,
        )
    )
    yield from context.subject.excerpt(region.spans, launch.spans)
    given = (x for name in launch.site.call.arguments for x in program.assignments(host, name))
    extra = [each for each in given if host.is_python and _TENSOR_WORK.search(each.value)]
    others = tuple(each.kernel.name for each in context.subject.anatomy.kernels[1:])
    yield from bullets(
        [
            *(say("launcher.extra", statement=each.text) for each in extra[:3]),
            *(say("launcher.dynamic", size=x) for x in launch.site.call.launch[2:3] if x != "0"),
            say("launcher.others", names=others),
        ]
    )


_TEACHERS: dict[RegionKind, Callable[[LessonContext, Survey, Region], Iterator[Passage]]] = {
    RegionKind.DATA: _data,
    RegionKind.CONFIG: _config,
    RegionKind.SKELETON: _skeleton,
    RegionKind.PRODUCER: _side,
    RegionKind.CONSUMER: _side,
    RegionKind.MAIN_LOOP: _main_loop,
    RegionKind.BODY: _straight,
    RegionKind.EPILOGUE: _straight,
    RegionKind.SCHEDULING: _scheduling,
    RegionKind.LAUNCHER: _launcher,
}
