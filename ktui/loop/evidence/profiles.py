"""Profiles in the loop: recording one, reading its findings, and making one a bottleneck."""

import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

from ktui.code.sampling import matched, record_lines
from ktui.code.store import CodeStore
from ktui.dead_ends.recall import DeadEnds
from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.evidence.code import launched_today
from ktui.loop.remember.notes import add_bottleneck
from ktui.loop.remember.targets import TargetMetric
from ktui.loop.state import KernelState
from ktui.memory.document import Fields
from ktui.memory.labels import Field
from ktui.model import ids
from ktui.model.evidence import KernelLines, ProfileRecord
from ktui.model.kernel_names import kernels_called, name_to_store, names_in
from ktui.model.memory import Bottleneck, Direction, Memory
from ktui.model.text import one_line
from ktui.profiles.diagnosis import diagnose_recorded, trimmed
from ktui.profiles.finding import Basis, Finding
from ktui.profiles.formats import read_profile
from ktui.profiles.opening import OnBytesRead
from ktui.profiles.readers.ncu_report import is_report
from ktui.profiles.readers.ncu_source import read_samples
from ktui.profiles.records import Records
from ktui.profiles.suggestions import Adviser
from ktui.project.config import Kernel
from ktui.source.anatomy.analysis import read_anatomy
from ktui.storage import files
from ktui.techniques.catalogue import load_catalogue

_FIGURE = re.compile(r"(?<= )\d[\d.,]*")


def add_profile(kernel: Kernel, path: Path, progress: OnBytesRead | None = None) -> ProfileRecord:
    """Record a profiler's file. It does not name its source, so that is taken to be today's."""
    state, records = KernelState.of(kernel), Records(kernel.profiles_folder)
    source, spec = state.candidate.version(state.git.head), state.spec.version()
    profile = read_profile(path, progress)
    profile_id = records.new_id()
    record = ProfileRecord(
        id=profile_id,
        lines=_lines_in_report(state, profile_id, path) if is_report(path) else (),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        source=source,
        spec=spec,
        file=one_line(path.name),
        profile=trimmed(profile),
    )
    if path.is_file():
        with files.naming(path):
            shutil.copyfile(path, records.make_raw_folder(record.id) / path.name)
    return records.write(record)


def _lines_in_report(state: KernelState, profile_id: str, path: Path) -> tuple[KernelLines, ...]:
    """Give a report's samples to those of today's launched kernels that have its instructions."""
    launched = launched_today(state)
    if not launched:
        return ()
    sampled = read_samples(path)
    codes = matched({each.facts.code: each for each in launched.values()}, sampled)
    own = {launch: each for launch, each in launched.items() if each.facts.code in codes}
    return record_lines(CodeStore(state.kernel.runs_folder), profile_id, own, sampled)


def find_profile(kernel: Kernel, typed_id: str) -> ProfileRecord:
    """Read a recorded profile by its id, whole or short."""
    records = Records(kernel.profiles_folder)
    found = ids.resolve(typed_id, records.ids())
    if found is None:
        raise InputError(tr("{kernel} has no profile {id}.", kernel=kernel.name, id=typed_id))
    return records.read(found)


def findings_of(record: ProfileRecord) -> tuple[Finding, ...]:
    """Diagnose a recorded profile. The finding with the most time at stake comes first."""
    return diagnose_recorded(record)


def nth_finding(record: ProfileRecord, rank: int) -> Finding:
    """Pick a profile's finding by its rank, from 1."""
    findings = findings_of(record)
    if not 1 <= rank <= len(findings):
        raise InputError(
            tr(
                "{id} has no finding {rank}. It has {count}.",
                id=record.id,
                rank=rank,
                count=len(findings),
            )
        )
    return findings[rank - 1]


def raw_file(kernel: Kernel, record: ProfileRecord) -> Path | None:
    """Find the copy of an added file. Only the machine where it was added has one."""
    return next(Records(kernel.profiles_folder).raw_folder(record.id).glob("*"), None)


def adviser(state: KernelState | None) -> Adviser:
    """Make what suggests techniques: for a kernel, or for a file that belongs to none."""
    if state is None:
        return Adviser(load_catalogue(), "", {})
    dead_ends = DeadEnds(state.kernel, state.memory)
    abandoned: dict[str, tuple[Direction, ...]] = {}
    for direction in state.memory.standing_directions:
        for technique in direction.techniques or dead_ends.look_up(direction.title).techniques:
            abandoned[technique] = (*abandoned.get(technique, ()), direction)
    candidate, catalogue = state.candidate, dead_ends.catalogue
    texts = {path: content.decode(errors="replace") for path, content in candidate.source.items()}
    try:
        anatomy = read_anatomy(texts, candidate.file, candidate.function, catalogue)
        in_source = frozenset(found.technique for found in anatomy.techniques)
    except InputError:
        in_source = frozenset()
    return Adviser(catalogue, "\n".join(texts.values()), abandoned, in_source)


def _is_aimed_at(target: TargetMetric | None, record: ProfileRecord, finding: Finding) -> bool:
    """Whether this is the finding's target, under its kernel's name of today or an older one."""
    if target is None or target.metric != finding.target:
        return False
    if target.kernel is None:
        return finding.kernel is None
    return finding.kernel in kernels_called(target.kernel, names_in(record.profile))


def _quoted(finding: Finding, basis: Basis) -> str:
    return "; ".join(f"{each.label} {each.text}" for each in finding.quotes if each.basis is basis)


def bottleneck_of(memory: Memory, record: ProfileRecord, finding: Finding) -> Bottleneck | None:
    """Find the bottleneck that was made of this finding, by its figures, in any language."""
    figures = _FIGURE.findall(_quoted(finding, Basis.MEASURED))
    for each in memory.bottlenecks:
        is_cited = each.id and record.id in each.evidence
        is_alike = is_cited and _is_aimed_at(TargetMetric.of(each), record, finding)
        if is_alike and figures in (_FIGURE.findall(text) for _, text in each.fields):
            return each
    return None


def make_bottleneck(kernel: Kernel, record: ProfileRecord, finding: Finding) -> str:
    """Record a finding as a bottleneck and return its id. Doing it again makes no second one."""
    if known := bottleneck_of(KernelState.of(kernel).memory, record, finding):
        return known.id
    name = name_to_store(finding.kernel, names_in(record.profile)) if finding.kernel else None
    fields: Fields = {
        Field.LINE: ", ".join(map(str, finding.lines)),
        Field.MEASURED: _quoted(finding, Basis.MEASURED),
        Field.ESTIMATED: _quoted(finding, Basis.ESTIMATED),
        Field.TARGET: str(TargetMetric(finding.target, name)),
    }
    return add_bottleneck(kernel, finding.headline, (record.id,), fields)
