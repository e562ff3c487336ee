"""Carrying out a keep or a discard so that, however it is cut short, it can be finished or undone.

The step is written down in the git directory before anything else is touched. A keep counts once
its commit exists, and a discard once the memory file has it. `_settle` looks at which side of that
point the step is on. It also ends a step that went well, so recovery has no path of its own.
"""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from ktui.errors import InputError, KtuiError, Refusal
from ktui.language import tr
from ktui.loop.state import KernelState
from ktui.loop.versions import keep_trailer
from ktui.memory import labels, store
from ktui.memory.document import Document
from ktui.memory.labels import Field
from ktui.memory.ledger import Ledger
from ktui.memory.merge import merge
from ktui.memory.store import Edit
from ktui.model import ids
from ktui.model.memory import Outcome, Section
from ktui.project.config import Kernel, inside, private_folder
from ktui.project.repository import BlobIds, Repository
from ktui.storage import files

# The memory file before and after a keep, saved beside the step so that it can be undone.
_MEMORY_BEFORE = "before.md"
_MEMORY_AFTER = "after.md"


@dataclass(frozen=True)
class _Step:
    """A keep or a discard that has been begun. Its fields are stored."""

    decision: str
    outcome: Outcome
    start: str
    """For a keep, HEAD before it. Otherwise the commit that the sources go back to."""
    sources: BlobIds
    """What was measured, or what the patch holds."""
    staged: BlobIds = field(default_factory=dict)
    """Where the user's index differed from HEAD, among the paths that a keep commits."""


class RecoveryState(Enum):
    """What became of an interrupted step."""

    FINISHED = auto()
    UNDONE = auto()
    UNDER_WAY = auto()
    """Another process is still carrying it out."""
    STUCK = auto()
    """It can be neither finished nor undone until the user puts something right."""


@dataclass(frozen=True)
class Recovery:
    """What became of an interrupted step, in words for the user."""

    state: RecoveryState
    text: str


@dataclass(frozen=True)
class _Settled:
    is_finished: bool
    remark: str = ""


def patch_name(decision_id: str) -> str:
    """Where a dropped edit is saved, from the kernel's folder."""
    return f"patches/{decision_id}.patch"


def staged_ref(decision_id: str) -> str:
    """The git ref that saves staged text which a keep's commit would overwrite."""
    return f"refs/ktui/staged/{decision_id}"


def _aside_ref(decision_id: str) -> str:
    """The git ref of a keep's commit that is on no branch."""
    return f"refs/ktui/{decision_id}"


def journal_path(kernel: Kernel) -> Path:
    """The file that holds the kernel's step while it is carried out."""
    return private_folder(kernel.root) / "journal" / kernel.name / "step.json"


def recover(kernel: Kernel, patience_s: float = 0) -> Recovery | None:
    """Finish or undo the kernel's interrupted step, if it has one and nobody is working on it."""
    if not journal_path(kernel).exists():
        return None
    try:
        with store.locked(kernel.memory_path, patience_s) as lock:
            return _recover(kernel, lock)
    except files.Busy:
        text = tr("A decision on {kernel} is still being carried out.", kernel=kernel.name)
        return Recovery(RecoveryState.UNDER_WAY, text)
    except KtuiError as error:
        return Recovery(RecoveryState.STUCK, _stuck(kernel, error))


@contextmanager
def editing(kernel: Kernel) -> Iterator[Edit]:
    """Edit the memory file, but refuse if the last decision was left half made.

    That decision is finished or undone first, as edits that come here build on it.
    """
    with store.editing(kernel.memory_path) as edit:
        Ledger(kernel.memory_path)  # One of a later format is refused before any write.
        if recovery := _recover(kernel, edit.lock):
            raise Refusal(f"{recovery.text} {tr('Nothing else was done.')}")
        yield edit


def _recover(kernel: Kernel, lock: int) -> Recovery | None:
    if not journal_path(kernel).exists():
        return None
    step = files.read_json(journal_path(kernel), _Step)
    settled = _settle(kernel, step, lock)
    names = {"kernel": kernel.name, "id": step.decision, "outcome": step.outcome.word}
    if settled.is_finished:
        state = RecoveryState.FINISHED
        text = tr("{kernel}: {id} ({outcome}) was interrupted, and is now finished.", **names)
    else:
        state = RecoveryState.UNDONE
        text = tr(
            "{kernel}: {id} ({outcome}) was interrupted, and has been undone. "
            "The hypothesis is still open, with its edit.",
            **names,
        )
    return Recovery(state, f"{text} {settled.remark}".strip())


def _stuck(kernel: Kernel, error: BaseException) -> str:
    return tr(
        "A decision on {kernel} is half made, and nothing is lost. "
        "ktui finishes or undoes it when it next starts, once this is put right: {error}",
        kernel=kernel.name,
        error=error,
    )


def keep(
    edit: Edit, state: KernelState, decision_id: str, paths: Collection[str], message: str
) -> None:
    """Save the edit and commit `paths` with it, or do neither."""
    kernel = state.kernel
    repository = Repository(kernel.root, edit.lock)
    run = state.latest_run
    assert run and state.git.head
    measured = {*run.candidate.files, *run.spec.files}.intersection(paths)
    sources = repository.working_ids(measured)
    if not KernelState(kernel, state.memory).is_of_today(run):
        raise Refusal(tr("The source or the run has changed since this was shown. Open it again."))
    staged = repository.staged_ids(paths) if kernel.settings.commit else {}
    working = repository.working_ids(staged)
    only_staged: BlobIds = {
        path: blob for path, blob in staged.items() if blob and blob != working[path]
    }
    if only_staged:
        fields = {Field.STAGED: staged_ref(decision_id)}
        edit.document.set_fields(Section.DECISIONS, decision_id, fields)

    def act() -> str:
        if only_staged:
            repository.save_staged(only_staged, staged_ref(decision_id))
        ledger = Ledger(kernel.memory_path)
        ledger.record(edit.save())
        committed = {*paths, *repository.visible_files(str(ledger.path.relative_to(kernel.root)))}
        if kernel.settings.commit:
            return repository.commit_past_index(committed, message)
        return repository.commit_aside(committed, message, _aside_ref(decision_id))

    files.write_atomically(journal_path(kernel).with_name(_MEMORY_BEFORE), edit.original)
    files.write_atomically(journal_path(kernel).with_name(_MEMORY_AFTER), edit.document.text)
    _carry_out(kernel, _Step(decision_id, Outcome.KEEP, state.git.head, sources, staged), edit, act)


def drop(
    edit: Edit, state: KernelState, decision_id: str, outcome: Outcome, paths: Collection[str]
) -> None:
    """Save the patch and the edit, then put `paths` back as the baseline has them."""
    assert state.baseline.revision
    kernel, baseline = state.kernel, state.baseline.revision.commit
    sources = state.repository.working_ids([inside(kernel.root, path) for path in paths])
    if state.repository.patch(baseline, state.own_changes) != state.patch:
        raise Refusal(tr("The source or the run has changed since this was shown. Open it again."))

    def act() -> None:
        # In this order, the edit exists somewhere at every moment.
        if state.patch:
            files.write_atomically(kernel.folder / patch_name(decision_id), state.patch)
        edit.save()

    _carry_out(kernel, _Step(decision_id, outcome, baseline, sources), edit, act)


def _carry_out(kernel: Kernel, step: _Step, edit: Edit, act: Callable[[], str | None]) -> None:
    """Write the step down, act, and settle it however that went. `act` may return a commit."""
    files.write_json(journal_path(kernel), step)
    commit = None
    try:
        commit = act()
    finally:
        try:
            settled = _settle(kernel, step, edit.lock, commit)
        except KtuiError as error:
            raise InputError(_stuck(kernel, error)) from error
    if not settled.is_finished:
        raise Refusal(settled.remark)


def _settle(kernel: Kernel, step: _Step, lock: int, commit: str | None = None) -> _Settled:
    """Finish the step or undo it, then clear the journal. It may be cut short, and run again."""
    repository, journal = Repository(kernel.root, lock), journal_path(kernel)
    if step.outcome is Outcome.KEEP:
        settled = _settle_keep(kernel, repository, step, commit)
    else:
        settled = _settle_drop(kernel, repository, step)
    written = [
        kernel.memory_path,
        Ledger(kernel.memory_path).path,
        kernel.folder / patch_name(step.decision),
        *(kernel.root / source for source in step.sources),
    ]
    for path in written:
        files.remove_drafts(path)
    files.remove(journal)
    shutil.rmtree(journal.parent, ignore_errors=True)
    return settled


def _settle_keep(
    kernel: Kernel, repository: Repository, step: _Step, commit: str | None
) -> _Settled:
    """Finish the keep if its commit exists and holds what was measured. Otherwise undo it."""
    commit = repository.find_commit_since(step.start, keep_trailer(step.decision)) or commit
    remark = ""
    if commit:
        held = repository.committed_ids(commit, step.sources)
        rewritten = [path for path, blob in step.sources.items() if held[path] != blob]
        is_taken_back = bool(rewritten) and repository.take_back(commit, _aside_ref(step.decision))
        if not is_taken_back:
            repository.catch_up_index(step.start, commit, step.staged)
            return _Settled(is_finished=True)
        remark = tr(
            "{files} changed during the commit, as a git hook may do, and is no longer what was "
            "measured. The commit was taken back. Benchmark again, then keep.",
            files=", ".join(rewritten),
        )
    Ledger(kernel.memory_path).withdraw(step.decision)
    _take_out_of_memory(kernel, step.decision)
    if step.staged and repository.staged_ids(step.staged) == step.staged:
        repository.delete_ref(staged_ref(step.decision))
    return _Settled(is_finished=False, remark=remark)


def _take_out_of_memory(kernel: Kernel, decision_id: str) -> None:
    """Undo the keep's lines alone. An entry that somebody has since edited stays, but is voided."""
    path, journal = kernel.memory_path, journal_path(kernel)
    memory = store.read_memory(path)
    if all(each.id != decision_id for each in memory.decisions) or decision_id in memory.voided:
        return
    before = files.read_text(journal.with_name(_MEMORY_BEFORE))
    after = files.read_text(journal.with_name(_MEMORY_AFTER))
    # With `after` as the base, going back to `before` is one side's change.
    document = Document(path, merge(path, after, before, files.read_text(path)))
    entries = document.sections[Section.DECISIONS].entries
    if any(each.id == decision_id for each in entries):
        title = next(each.title for each in memory.decisions if each.id == decision_id)
        fields = {
            Field.OUTCOME: labels.spell(labels.OUTCOMES[Outcome.VOID], document.language),
            Field.VOIDS: decision_id,
            Field.REASON: tr("The keep was interrupted before its commit."),
        }
        void_id = ids.new_id("D", (each.id for each in entries))
        document.append_entry(Section.DECISIONS, void_id, title, fields)
    files.write_atomically(path, document.text)


def _settle_drop(kernel: Kernel, repository: Repository, step: _Step) -> _Settled:
    """Restore the sources if the memory file has the decision. Otherwise undo the drop."""
    memory = store.read_memory(kernel.memory_path)
    patch = kernel.folder / patch_name(step.decision)
    if all(each.id != step.decision for each in memory.decisions):
        # Unless the working tree still has the edit, the patch may be its only copy.
        if patch.exists() and repository.working_ids(step.sources) == step.sources:
            files.remove(patch)
        return _Settled(is_finished=False)
    edited = repository.restore(step.start, step.sources)
    Ledger(kernel.memory_path).record(memory)
    if not edited:
        return _Settled(is_finished=True)
    remark = tr("{files} has been edited since, and was left as it is.", files=", ".join(edited))
    return _Settled(is_finished=True, remark=remark)
