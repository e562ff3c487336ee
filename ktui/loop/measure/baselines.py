"""Named baselines: a version and its figures, written only on request and tracked in git."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.state import KernelState
from ktui.model.job import Environment
from ktui.model.run import Run, Status, Version
from ktui.project.config import Kernel, check_name, inside, split_entry
from ktui.project.trees import Revision
from ktui.runs.start.staging import Snapshot
from ktui.storage import files


@dataclass(frozen=True)
class NamedBaseline:
    """A version that was given a name, with its figures.

    It holds its own source, so it can be measured again even if that was never committed.
    """

    name: str
    run: str
    version: Version
    environment: Environment
    median_us: dict[str, float]
    source: dict[str, bytes]


def baseline_path(kernel: Kernel, name: str) -> Path:
    """Where the baseline of this name is stored."""
    check_name(name)
    return kernel.folder / "baselines" / f"{name}.json"


def read_baseline(kernel: Kernel, name: str) -> NamedBaseline:
    """Read a named baseline. The error for an unknown name lists those that exist."""
    path = baseline_path(kernel, name)
    if not path.exists():
        known = ", ".join(sorted(each.stem for each in path.parent.glob("*.json"))) or tr("none")
        raise InputError(
            tr(
                "{kernel} has no baseline {name}. It has: {known}.",
                kernel=kernel.name,
                name=name,
                known=known,
            )
        )
    return files.read_json(path, NamedBaseline)


def save_baseline(kernel: Kernel, name: str, run_id: str | None, *, update: bool) -> NamedBaseline:
    """Name the candidate of a run: the given one, else the latest benchmark."""
    path = baseline_path(kernel, name)
    if update:
        read_baseline(kernel, name)
    elif path.exists():
        raise Refusal(tr("The baseline {name} exists. Replace it with `update`.", name=name))
    state = KernelState.of(kernel)
    benchmarks = [run for run in state.runs if run.baseline and not (run.is_partial or run.race)]
    if run_id:
        run = state.folder(run_id).read()
    elif benchmarks:
        run = benchmarks[-1]
    else:
        raise Refusal(tr("There is no benchmark to make a baseline from. Run `ktui bench` first."))
    if run.status not in (Status.PASS, Status.REGRESSION) or not run.timed_cases:
        status = run.status if run.baseline else tr("not timed")
        raise Refusal(tr("{id} is {status}, so it cannot be a baseline.", id=run.id, status=status))
    assert run.environment
    medians = {case.name: case.candidate.median_us for case in run.cases if case.candidate}
    named = NamedBaseline(
        name, run.id, run.candidate, run.environment, medians, _source(state, run)
    )
    files.write_json(path, named)
    return named


def _source(state: KernelState, run: Run) -> dict[str, bytes]:
    def options() -> Iterator[Snapshot]:
        yield state.candidate
        for commit in (run.candidate.commit, "HEAD"):
            if commit and state.repository.has(commit, state.kernel.file):
                yield state.at(commit)
        folder = state.folder(run.id)
        if folder.request.exists():
            frozen = folder.read_request().candidate.frozen
            yield replace(state.candidate, source={p: text.encode() for p, text in frozen.items()})

    for snapshot in options():
        if snapshot.version().source_hash == run.candidate.source_hash:
            return dict(snapshot.source)
    raise Refusal(tr("The source that {id} measured is not in this checkout.", id=run.id))


def baseline_snapshot(state: KernelState, named: NamedBaseline) -> Snapshot:
    """Take the named source, among the other files of its commit where git still has that."""
    root = state.kernel.root
    file, function = split_entry(named.version.entry)
    commit = state.repository.resolve(named.version.commit) if named.version.commit else None
    revision = Revision(state.repository, commit) if commit else None
    source = {inside(root, path): content for path, content in named.source.items()}
    return Snapshot(
        root,
        inside(root, file),
        function,
        source,
        revision,
        exported=True,
        cuda=state.kernel.settings.cuda,
    )
