"""How a kernel is launched, and the constants that shape it."""

import math
import re
from dataclasses import dataclass

from ktui.source.anatomy.body import Body
from ktui.source.anatomy.call_graph import CallGraph, CallSite
from ktui.source.anatomy.syntax import Function, Parameter, Span, names_in, split_arguments, walk

WARP_SIZE = 32
_TRITON_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
_TRITON_DEFAULT_WARPS = 4
_ATOM_THREADS = {"SM90_64": 128, "SM80_": 32, "SM75_": 32, "SM89_": 32, "SM70_": 8, "UniversalF": 1}
_TYPE_WORDS = ("class", "typename")
_VALUE_WIDTH = 60


@dataclass(frozen=True)
class Setting:
    """A compile-time constant. It has several values if it is tuned, or launches differ."""

    name: str
    values: tuple[str, ...]
    span: Span
    is_tuned: bool = False

    @property
    def number(self) -> int | None:
        return int(self.values[0]) if len(self.values) == 1 and self.values[0].isdigit() else None

    @property
    def text(self) -> str:
        if len(self.values) > 1:
            return f"{self.name} ∈ {{{', '.join(self.values)}}}"
        return " = ".join((self.name, *self.values))


@dataclass(frozen=True)
class LaunchConfig:
    site: CallSite
    grid: str
    block: str
    threads: int | None
    spans: tuple[Span, ...]


def read_launch(body: Body, settings: dict[str, Setting]) -> LaunchConfig | None:
    program = body.program
    site = next((each for each in program.sites(body.kernel) if each.call.launch), None)
    if site is None:
        return None
    host, given = site.caller, site.call.launch[:2]
    if len(given) == 1 and not host.is_python:
        given = tuple(split_arguments(_spelt_out(site, program, given[0]))[:2])
    named = [each for name in given for each in program.assignments(host, name)]
    earlier = [each for each in named if each.span.first <= site.statement.span.first]
    grid, block, *_ = (*(_spelt_out(site, program, each) for each in given), "")
    if body.kernel.is_python:
        warps = settings["num_warps"].number if "num_warps" in settings else _TRITON_DEFAULT_WARPS
        is_tuned = any(each.short_name == "autotune" for each in body.kernel.decorators)
        is_hidden = ("**" in site.statement.text or is_tuned) and "num_warps" not in settings
        threads = warps * WARP_SIZE if warps and not is_hidden else None
    else:
        others = (x for x in program.sites(body.kernel) if x.call.launch[1:] and x is not site)
        counts = {
            _threads(program, x.caller, _spelt_out(x, program, x.call.launch[1])) for x in others
        }
        threads = _threads(program, host, block)
        threads = threads if counts <= {threads} else None
        if re.fullmatch(r"\([^,]*\)", block) and split_arguments(block) != [block]:
            block = block[1:-1]
    return LaunchConfig(
        site, grid, block, threads, (*(x.span for x in earlier), site.statement.span)
    )


def _spelt_out(site: CallSite, program: CallGraph, expression: str) -> str:
    line = site.statement.span.first
    earlier = [x for x in program.assignments(site.caller, expression) if x.span.first <= line]
    text = earlier[-1].value if earlier else expression
    text = re.sub(r"^lambda \w+: |^dim3|\btriton\.", "", text)
    return re.sub(r"\w+\['(\w+)'\]", r"\1", text)


def _threads(program: CallGraph, host: Function, block: str) -> int | None:
    sizes = [program.number(host, each) for each in split_arguments(block)]
    if sizes and all(sizes):
        return math.prod(filter(None, sizes))
    # In CuTe, the block is as large as the TiledMMA: threads of one atom times the atoms.
    inner = re.fullmatch(r"\(?size\((\w+)(?:\{\})?\)\)?", block)
    meaning = program.meaning(host, inner[1]) if inner else None
    text = meaning[1] if meaning else ""
    atom = next((count for name, count in _ATOM_THREADS.items() if name in text), None)
    layout = re.search(r"Layout<Shape ?<([ _\d,]+)>", text)
    if inner and atom is None:
        scope, extents = program.shape_of(host, inner[1])
        sizes = [program.number(scope, each) for each in extents]
        return math.prod(filter(None, sizes)) if sizes and all(sizes) else None
    if atom and (layout or "," not in re.sub(r"<.*>", "", text)):
        return atom * math.prod(map(int, re.findall(r"\d+", layout[1] if layout else "")))
    return None


def read_settings(body: Body) -> dict[str, Setting]:
    program, kernel = body.program, body.kernel
    if kernel.is_python:
        names = [each.name for each in kernel.parameters if "constexpr" in each.type]
        names += _TRITON_OPTIONS
    else:
        names = [x.name for x in kernel.templates if x.type not in _TYPE_WORDS]
    names += (name for step in body.all for name in names_in(step.statement.text))
    found = [_setting(body, name) for name in dict.fromkeys(names)]
    for site in program.sites(kernel):
        found += (
            Setting(each.target, (str(number),), each.span)
            for each in walk(site.caller.body)
            if each.value.startswith("Int<") and (number := program.number(site.caller, each.value))
        )
    settings: dict[str, Setting] = {}
    for each in filter(None, found):
        first = settings.get(each.name, each)
        values = tuple(dict.fromkeys((*first.values, *each.values)))
        settings[each.name] = Setting(each.name, values, first.span, first.is_tuned)
    return settings


def _setting(body: Body, name: str) -> Setting | None:
    program, kernel = body.program, body.kernel
    declared = [x for x in (*kernel.templates, *kernel.parameters) if x.name == name]
    is_template = any(x in kernel.templates and x.type not in _TYPE_WORDS for x in declared)
    if is_template or name in _TRITON_OPTIONS or any("constexpr" in x.type for x in declared):
        return _chosen_outside(body, name, declared)
    number = None if declared else program.number(kernel, name)
    if assigned := program.assignments(kernel, name):
        origins = [each.span for each in assigned if "const" in each.declared and number]
    else:
        origins = [each.span for each in program.definitions if each.name == name]
    return Setting(name, (str(number),), origins[0]) if origins and number is not None else None


def _chosen_outside(body: Body, name: str, declared: list[Parameter]) -> Setting | None:
    """A constant that the launcher or the autotuner gives."""
    program, kernel = body.program, body.kernel
    if tuned := _tuned(body, name):
        return Setting(name, tuned, _narrowed(program, kernel.header, name), is_tuned=True)
    given = program.arguments(kernel, name)
    values = [_value(program, *each) for each in given] or [x.default for x in declared]
    span = program.sites(kernel)[0].statement.span if given else kernel.header
    span = _narrowed(program, span, name)
    if given:
        host, text = given[0]
        assigned = program.assignments(host, text) or program.assignments(host, name)
        span = assigned[0].span if assigned else span
    known = tuple(dict.fromkeys(each for each in values if each and each != name))
    return Setting(name, known, span) if declared or given else None


def _narrowed(program: CallGraph, span: Span, name: str) -> Span:
    """The line that names a constant, out of a long signature or call."""
    found = (each for each, _ in program.search(rf"\b{name}\b"))
    return next((x for x in found if x.file == span.file and x.first in span.lines), span)


def _value(program: CallGraph, function: Function, expression: str) -> str:
    if (number := program.number(function, expression)) is not None:
        return str(number)
    meaning = program.meaning(function, expression)
    text = (meaning[1] if meaning else expression).removeprefix("triton.")
    return text if len(text) <= _VALUE_WIDTH else expression[:_VALUE_WIDTH]


def tuning_source(body: Body) -> str:
    """The autotuner's configurations, wherever they are written."""
    tuner = next((x for x in body.kernel.decorators if x.short_name == "autotune"), None)
    texts = [tuner.keywords.get("configs", "".join(tuner.arguments[:1]))] if tuner else []
    program, seen = body.program, set()
    for text in texts:
        for name in (each for each in names_in(text) if each not in seen):
            seen.add(name)
            texts += (each.value for each in program.definitions if each.name == name)
            makers = (each for each in program.functions if each.name == name)
            texts += (statement.text for each in makers for statement in walk(each.body))
    return " ; ".join(texts)


def _tuned(body: Body, name: str) -> tuple[str, ...]:
    source = tuning_source(body)
    values = []
    for value in re.findall(rf"(?:'{name}': |\b{name}=)(\w+)", source):
        listed = re.search(rf"\bfor {value} in ([^;]*?)(?: for |\]? ;|$)", source)
        values += re.findall(r"\b\d+\b", listed[1]) if listed else [value]
    return tuple(sorted(set(values), key=lambda each: (len(each), each)))
