"""Making a source line a bottleneck."""

from ktui.code.costs import LineCost
from ktui.code.view import CodeView, KernelCode
from ktui.code.words import line_figures, stall_in_brief
from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.remember.notes import add_bottleneck
from ktui.loop.remember.targets import TargetMetric
from ktui.loop.state import KernelState
from ktui.memory import labels
from ktui.memory.document import Fields
from ktui.memory.labels import Field
from ktui.model.code import SourceLine
from ktui.model.kernel_names import are_one_kernel, name_to_store, names_in
from ktui.model.text import one_line
from ktui.profiles.metrics import METRICS
from ktui.project.config import Kernel

_SOURCE_QUOTED = 100


def make_line_bottleneck(
    kernel: Kernel, view: CodeView, code: KernelCode, place: SourceLine
) -> str:
    """Record a line as a bottleneck, and return its id. Doing it again makes no second one."""
    line = code.costs.lines.get(place)
    if line is None:
        raise Refusal(tr("{line} has no instructions in this kernel.", line=place))
    state = KernelState.of(kernel)
    evidence = tuple(filter(None, [code.profile or view.run]))
    source = one_line(code.listing.sources[place.file].split("\n")[place.line - 1])
    quoted = f"{place} {source[:_SOURCE_QUOTED]}".strip()
    for each in state.memory.bottlenecks:
        lines = [text for label, text in each.fields if labels.field_named(label) is Field.LINE]
        is_same_line = any(text.split()[:1] == str(place).split()[:1] for text in lines)
        if each.id and not each.resolved and each.evidence == evidence and is_same_line:
            return each.id
    fields: Fields = {
        Field.LINE: quoted,
        Field.MEASURED: tr("; ").join(line_figures(code.costs, line)),
        Field.TARGET: str(_target(state, code, line) or ""),
    }
    what = stall_in_brief(line) or code.listing.name
    return add_bottleneck(kernel, f"{place}: {what}", evidence, fields)


def _target(state: KernelState, code: KernelCode, line: LineCost) -> TargetMetric | None:
    """The kernel's metric that mending this line should move."""
    record = next((each for each in state.profiles if each.id == code.profile), None)
    shown = names_in(record.profile) if record else {}
    name = next((each for each in shown if are_one_kernel(each, code.listing.name)), None)
    if line.sector_ratio:
        metric = "excess_sectors"
    elif line.conflict_ways:
        metric = "excess_wavefronts"
    elif line.local_sectors:
        metric = "spills"
    else:
        metric = f"stall_{line.stall}"
    if name is None:
        return None
    return TargetMetric(metric if metric in METRICS else "kernel_us", name_to_store(name, shown))
