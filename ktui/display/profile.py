"""A profile: where it is from, its kernels, its findings, and how it differs from another."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain, spaced
from ktui.language import tr
from ktui.model import figures, ids
from ktui.model.evidence import ProfiledCall, ProfileRecord
from ktui.model.kernel_names import names_in
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.profiles.bounds import bound_word, kernel_bound
from ktui.profiles.comparison import Comparison, MetricChange, Movement
from ktui.profiles.diagnosis import has_cuda_kernels
from ktui.profiles.finding import Basis, Finding
from ktui.profiles.metrics import values_of
from ktui.profiles.suggestions import Suggestion

NONE = Text("–", words.QUIET)
NARROW_NAME_WIDTH = 18
_NOTABLE_SHARE = 0.01
BASIS_STYLES = {Basis.MEASURED: words.GOOD, Basis.ESTIMATED: words.UNSURE}
MOVEMENT_STYLES = {
    Movement.BETTER: words.GOOD,
    Movement.WORSE: words.BAD,
    Movement.MOVED: words.ACCENT,
    Movement.SAME: words.QUIET,
    Movement.UNKNOWN: words.QUIET,
}


def time(microseconds: float | None) -> Text:
    """A duration, or a dash if it is not known."""
    return NONE.copy() if microseconds is None else plain(figures.duration(microseconds))


def share(kernel: ProfiledKernel, profile: Profile) -> Text:
    """The kernel's share of the profile's time."""
    if kernel.total_us is None or not profile.total_us:
        return NONE.copy()
    return plain(f"{kernel.total_us / profile.total_us:.1%}")


def bound(kernel: ProfiledKernel, profile: Profile, call: ProfiledCall | None) -> Text:
    """What bounds the kernel, with a question mark if that is an estimate."""
    found = kernel_bound(values_of(kernel)) if has_cuda_kernels(profile, call) else None
    if found is None:
        return NONE.copy()
    mark = "" if found.basis is Basis.MEASURED else "?"
    return plain(bound_word(found.symptom) + mark, BASIS_STYLES[found.basis])


def about(profile: Profile, record: ProfileRecord | None = None) -> RenderableType:
    """Where a profile is from, and what it lacks."""
    remarks = list(profile.notes)
    if record and record.file:
        remarks.append(tr("A file does not name its source. This is the source when it was added."))
    if profile.format in (Format.ASCEND_DETAILS, Format.ASCEND_SUMMARY):
        remarks.append(tr("An Ascend profile is judged by the roofline check: ktui roofline."))
    shortfalls = record.shortfalls if record else ()
    lines = [plain(f"! {each}", words.UNSURE) for each in shortfalls]
    lines += [plain(f"· {each}", words.QUIET) for each in remarks]
    return spaced(words.facts(_facts(profile, record)), joined(*lines, between="\n"))


def _facts(
    profile: Profile, record: ProfileRecord | None
) -> Iterator[tuple[str, Text | str | None]]:
    call = record.call if record else None
    if record:
        yield tr("Profile"), plain(record.id, f"bold {words.ACCENT}")
    yield tr("Format"), profile.format
    yield tr("Environment"), figures.environment(call.environment) if call else profile.device
    yield tr("Launches"), f"{profile.launches:,}"
    yield tr("Total time"), time(profile.total_us)
    if call:
        yield tr("Case"), f"{call.case.name} ({call.case.parameters})"
        if call.device_us:
            yield tr("Traced time"), f"{figures.duration(call.device_us)} ({call.traced_by})"
        if call.environment.on_gpu:
            yield tr("Host time"), figures.duration(call.host_us)
    if record:
        yield tr("Source"), figures.version(record.source)
        yield tr("File"), record.file
        yield tr("Run"), record.run
        yield tr("Started"), figures.moment(record.started)


def kernel_table(profile: Profile, call: ProfiledCall | None, most: int) -> RenderableType:
    """The first `most` kernels, each with its time and what bounds it."""
    headings = tr("kernel"), tr("launches"), tr("time"), tr("share"), tr("bound")
    table = words.table(*headings, numeric=range(1, 4))
    names = names_in(profile)
    for each in profile.kernels[:most]:
        cells = plain(f"{each.launches:,}"), time(each.total_us), share(each, profile)
        table.add_row(plain(names[each.name], "bold"), *cells, bound(each, profile, call))
    return Group(table, *more(len(profile.kernels) - most))


def more(count: int) -> list[Text]:
    """A line that counts what was left out, or no line if nothing was."""
    return [plain(tr("and {count} more", count=count), words.QUIET)] if count > 0 else []


def kernel_metrics(kernel: ProfiledKernel) -> RenderableType:
    """Every metric that the profile has of a kernel."""
    table = words.table(tr("metric"), tr("value"), tr("short name"), numeric=range(1, 2))
    for name, value in values_of(kernel).items():
        table.add_row(plain(value.metric.label), plain(value, "bold"), plain(name, words.QUIET))
    return spaced(plain(kernel.name, "bold"), table)


def _mark(basis: Basis, text: str = "") -> Text:
    return plain(f"{'●' if basis is Basis.MEASURED else '○'} {text}".strip(), BASIS_STYLES[basis])


def legend() -> Text:
    """What the marks for measured and estimated findings mean."""
    return joined(*(_mark(basis, basis.word) for basis in Basis), between="  ")


def finding_row(rank: int, finding: Finding, bottleneck: str = "", name: str = "") -> Text:
    """A finding on one line, with the id of the bottleneck that was made of it.

    Where the line may be cut short, give the kernel's narrow `name`, which then comes first.
    """
    return joined(
        plain(f"{rank:>2}", words.QUIET),
        _mark(finding.basis),
        plain(bottleneck, f"bold {words.ACCENT}"),
        plain(name, words.QUIET),
        plain(finding.title, "bold"),
        plain(finding.shown_name, words.QUIET) if finding.shown_name and not name else None,
    )


def finding_body(
    finding: Finding, suggestions: Sequence[Suggestion], roomy: bool
) -> RenderableType:
    """A finding's explanation, its figures, and what to try.

    With `roomy`, also ncu's names for the counters, and each technique's idea.
    """
    table = words.table("", "", "", numeric=range(1, 2))
    table.show_header = False
    for quote in finding.quotes:
        basis = plain(quote.basis.word, BASIS_STYLES[quote.basis])
        target = plain(tr("target"), words.ACCENT) if quote.metric == finding.target else None
        table.add_row(plain(quote.label), plain(quote.text, "bold"), joined(basis, target))
    counters = dict.fromkeys(name for quote in finding.quotes for name in quote.counters)
    parts: list[RenderableType] = [
        joined(_lines(finding), plain(finding.explanation), _stake(finding)),
        table,
        Group(*_suggestions(suggestions, roomy)),
    ]
    if not roomy:
        return Group(*parts)
    return spaced(*parts, plain("\n".join(counters), words.QUIET))


def _lines(finding: Finding) -> Text | None:
    places = ", ".join(map(str, finding.lines))
    return plain(tr("At {lines}.", lines=places), f"bold {words.ACCENT}") if places else None


def _stake(finding: Finding) -> Text | None:
    if finding.at_stake is None or finding.at_stake < _NOTABLE_SHARE:
        return None
    text = tr(
        "At stake: about {share:.0%} of the profile's time (estimate).", share=finding.at_stake
    )
    return plain(text, words.QUIET)


def _suggestions(suggestions: Sequence[Suggestion], roomy: bool) -> Iterator[RenderableType]:
    untried = [each.technique for each in suggestions if not each.abandoned]
    if roomy and untried:
        yield plain(tr("Try"), words.QUIET)
        for each in untried:
            yield plain(each.name, words.ACCENT)
            yield Padding(plain(each.idea), (0, 0, 0, 2))
    elif untried:
        names = (plain(each.name, words.ACCENT) for each in untried)
        yield joined(plain(tr("Try"), words.QUIET), joined(*names, between=" · "))
    for tried in suggestions:
        for direction in tried.abandoned:
            yield joined(
                plain(f"✗ {tried.technique.name}", words.BAD),
                plain(
                    tr("abandoned: {id}", id=ids.short(direction.id) or direction.title),
                    words.UNSURE,
                ),
                plain(direction.reason, words.QUIET),
            )


def no_findings() -> Text:
    """What stands in place of an empty list of findings."""
    return plain(
        tr("No findings: nothing stands out in the figures that this profile has."), words.QUIET
    )


def comparison(found: Comparison, names: tuple[str, str], most: int) -> RenderableType:
    """Two profiles side by side: their totals, then the first `most` pairs of kernels."""
    table = words.table(tr("metric"), *names, "", numeric=range(1, 3))

    def is_quiet(change: MetricChange) -> bool:
        return MOVEMENT_STYLES[change.movement] == words.QUIET

    def add(changes: Sequence[MetricChange]) -> None:
        for change in changes:
            style = MOVEMENT_STYLES[change.movement]
            label = plain(change.metric.name, words.QUIET if is_quiet(change) else "")
            table.add_row(label, *map(plain, change.spelt), plain(change.movement.word, style))

    add(found.totals)
    shown = found.names
    for pair in found.pairs[:most]:
        sides = dict.fromkeys(shown[each] if each else "–" for each in (pair.before, pair.after))
        table.add_row()
        table.add_row(plain(" → ".join(sides), f"bold {words.ACCENT}"))
        # Of a kernel that only one side has, the time says enough.
        changes = pair.changes if pair.before and pair.after else pair.changes[:1]
        add(sorted(changes, key=is_quiet))
    return spaced(
        plain(found.caveat or "", words.UNSURE), Group(table, *more(len(found.pairs) - most))
    )
