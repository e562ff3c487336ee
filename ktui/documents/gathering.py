"""Gathering what the documents say of a kernel: from its memory, runs, source and git log."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial

from ktui.documents.attempts import Attempt, Recogniser, read_attempts
from ktui.documents.changes import SourceChange, read_change
from ktui.documents.computation import read_operation
from ktui.documents.counters import Shift, read_shift
from ktui.documents.dossier import Dossier
from ktui.documents.questions import written_contract
from ktui.documents.results import read_results
from ktui.errors import InputError
from ktui.loop.edits.patches import patch_text
from ktui.loop.history import kept_diff
from ktui.loop.remember.targets import TargetMetric, recorded_target
from ktui.loop.setup import template
from ktui.loop.state import KernelState, keep_trailer
from ktui.model import ids
from ktui.model.evidence import Evidence, ProfileRecord
from ktui.model.memory import Bottleneck, Decision, Entry
from ktui.profiles.records import Records
from ktui.project.repository import Commit
from ktui.runs.start.spec_formats import as_it_runs
from ktui.runs.start.staging import Snapshot
from ktui.source.anatomy.analysis import Anatomy, read_anatomy
from ktui.techniques.technique import Catalogue

_COMMITS_SHOWN = 10


def gather(state: KernelState, catalogue: Catalogue, recognise: Recogniser) -> Dossier:
    folders = {folder.id: folder for folder in state.folders}
    runs = {run.id: run for run in state.runs if run.id in folders}
    reports = {
        run_id: folder.report if folder.report.exists() else folder.record
        for run_id, folder in folders.items()
    }
    reports |= {
        each.id: Records(state.kernel.profiles_folder).path(each.id) for each in state.profiles
    }
    records: dict[str, Evidence] = {**runs, **{each.id: each for each in state.profiles}}
    attempts = read_attempts(state.memory, records, recognise)
    accepted = _accepted(state)
    source_hash, spec_hash = accepted.version().source_hash, state.spec.version().source_hash
    change_at = cache(lambda index: _change(state, catalogue, attempts[index]))
    return Dossier(
        kernel=state.kernel,
        memory=state.memory,
        written_contract=written_contract(state),
        operation=read_operation(
            state.kernel.spec, as_it_runs(state.spec), template("spec.py").encode()
        ),
        spec_hash=spec_hash,
        source=_texts(accepted),
        source_hash=source_hash,
        anatomy=_anatomy(accepted, catalogue),
        attempts=attempts,
        lineage=state.lineage,
        results=tuple(read_results(list(runs.values()), attempts, source_hash, spec_hash)),
        profile=next(
            (each for each in reversed(state.profiles) if each.source.source_hash == source_hash),
            None,
        ),
        reports=reports,
        shift=partial(_shift, state),
        commits=partial(_commits, state, accepted),
        change=lambda attempt: change_at(attempts.index(attempt)),
    )


def _accepted(state: KernelState) -> Snapshot:
    try:
        return state.baseline if state.memory.hypothesis else state.start
    except InputError:
        return state.candidate  # It is in no commit yet.


def _shift(state: KernelState, entry: Entry) -> Shift | None:
    """A decision names its two profiles. A bottleneck has the latest that it cites."""
    recorded = recorded_target(entry) or ""
    if isinstance(entry, Decision):
        known = {each.id: each for each in state.memory.bottlenecks}
        bottleneck = known.get(ids.resolve(entry.bottleneck or "", known) or "")
        records = _profiles(state, ids.ids_in(recorded))
    else:
        assert isinstance(entry, Bottleneck)
        bottleneck, records = entry, _profiles(state, entry.evidence)[-1:]
    target = bottleneck and TargetMetric.of(bottleneck)
    # The bottleneck may have been given another target since the decision.
    if not (target and target.metric in recorded):
        return None
    return read_shift(target.metric, target.kernel, records)


def _profiles(state: KernelState, named: tuple[str, ...]) -> list[ProfileRecord]:
    cited = state.cited(named)
    is_complete = all(state.cited([each]) for each in named if each.startswith("P"))
    return [each for each in cited if isinstance(each, ProfileRecord) and is_complete]


def _commits(state: KernelState, accepted: Snapshot) -> list[Commit]:
    if accepted.revision is None:
        return []
    trailer = keep_trailer("")
    return state.repository.log(accepted.revision.commit, accepted.source, trailer, _COMMITS_SHOWN)


def _texts(snapshot: Snapshot) -> Mapping[str, str]:
    return {path: content.decode(errors="replace") for path, content in snapshot.source.items()}


def _anatomy(snapshot: Snapshot, catalogue: Catalogue) -> Anatomy | None:
    with suppress(InputError):
        return read_anatomy(_texts(snapshot), snapshot.file, snapshot.function, catalogue)
    return None


def _change(state: KernelState, catalogue: Catalogue, attempt: Attempt) -> SourceChange | None:
    decision = attempt.decision
    with suppress(InputError):
        if attempt.direction:
            return read_change(patch_text(state.kernel, attempt.direction))
        if decision and attempt.run and attempt.is_kept:
            commit = state.repository.find_commit(keep_trailer(decision.id))

            def skeletons() -> list[str]:
                ends = (state.at(each or "") for each in (decision.baseline_commit, commit))
                found = [_anatomy(each, catalogue) for each in ends]
                return [each.skeleton if each and all(found) else "" for each in found]

            return read_change(kept_diff(state, decision, attempt.run), commit, skeletons)
    return None
