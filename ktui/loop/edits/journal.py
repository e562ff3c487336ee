"""Carrying out a decision so that, however it is cut short, it can be finished or undone.

The step is written down in the git directory, with copies of the files, before anything else is
touched. It counts from one moment on: see `committing.py` and `rewriting.py`. `_settle` looks at
which side of that moment it is on. It also ends a step that went well, so recovery has no path of
its own.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto

from ktui.errors import InputError, KtuiError, Refusal
from ktui.language import tr
from ktui.loop.change.checkout import Checkout
from ktui.loop.change.effects import Effect, EffectFolder, next_number
from ktui.loop.edits import committing, rewriting
from ktui.loop.edits.steps import FileWork, JournalStep, blobs_of, ids_of, journal_path, patch_name
from ktui.loop.edits.withdrawing import withdraw
from ktui.memory import store
from ktui.memory.labels import Field
from ktui.memory.ledger import Ledger
from ktui.memory.store import Edit
from ktui.model.memory import Outcome, Section
from ktui.project import commits
from ktui.project.commits import Blobs
from ktui.project.config import Kernel
from ktui.project.contents import read_content
from ktui.project.repository import Repository
from ktui.storage import files

# The memory file before and after a commit, saved beside the step so that it can be undone.
_MEMORY_BEFORE = "before.md"
_MEMORY_AFTER = "after.md"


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
    step = files.read_json(journal_path(kernel), JournalStep)
    settled = _settle(kernel, step, lock)
    names = {"kernel": kernel.name, "id": step.decision, "outcome": step.outcome.word}
    if settled.is_finished:
        state = RecoveryState.FINISHED
        text = tr("{kernel}: {id} ({outcome}) was interrupted, and is now finished.", **names)
    elif step.outcome is Outcome.VOID:
        state = RecoveryState.UNDONE
        text = tr("{kernel}: an undo was interrupted, and the decision still stands.", **names)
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


def carry_out(edit: Edit, kernel: Kernel, checkout: Checkout, work: FileWork) -> None:
    """Save the edit of the memory file and do the work on the files, or do neither."""
    repository = Repository(kernel.root, edit.lock)
    assert checkout.git.head
    effect = Effect(
        number=next_number(kernel.root),
        decision=work.decision,
        hypothesis=work.hypothesis,
        branch=checkout.git.branch,
        head=checkout.git.head,
        commits=bool(work.message) and kernel.settings.commit,
        rewritten=tuple(work.rewritten),
        accepted={path: checkout.committed.get(path) for path in work.accepted},
    )
    prepare = _prepare_commit if work.message else _prepare_rewrite
    step, act = prepare(edit, kernel, repository, work, effect)
    folder = EffectFolder.of(kernel.root, effect)
    for path, rewrite in work.rewritten.items():
        folder.keep_rewrite(path, rewrite)
    for path, acceptance in work.accepted.items():
        folder.keep_acceptance(path, acceptance)
    if work.start:
        files.write_json(folder.start, work.start)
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


_Prepared = tuple[JournalStep, Callable[[], str | None]]
"""A step, and what carries it out. That returns its commit, if it makes one."""


def _prepare_commit(
    edit: Edit, kernel: Kernel, repository: Repository, work: FileWork, effect: Effect
) -> _Prepared:
    stored = {path: repository.store(path, each.after) for path, each in work.accepted.items()}
    sources = commits.with_known_modes(repository, stored, effect.accepted)
    paths = [*sources, *committing.records_of(kernel, repository)]
    staged = commits.staged(repository, paths) if effect.commits else {}
    on_disk = {path: read_content(kernel.root / path) for path in sources}
    partial = tuple(path for path, each in work.accepted.items() if each.after != on_disk[path])
    step = JournalStep(
        work.decision, work.outcome, effect.head, ids_of(sources), ids_of(staged), partial, effect
    )
    only_staged = _noting_staged(edit, repository, staged, work.decision)
    files.write_atomically(journal_path(kernel).with_name(_MEMORY_BEFORE), edit.original)
    files.write_atomically(journal_path(kernel).with_name(_MEMORY_AFTER), edit.document.text)

    def act() -> str:
        committing.save_staged(repository, only_staged, work.decision)
        Ledger(kernel.memory_path).record(edit.save())
        records = set(committing.records_of(kernel, repository)).difference(sources)
        return committing.commit(kernel, repository, step, records, work.message)

    return step, act


def _prepare_rewrite(
    edit: Edit, kernel: Kernel, repository: Repository, work: FileWork, effect: Effect
) -> _Prepared:
    staged: Blobs = {}
    if work.outcome is not Outcome.VOID:
        staged = rewriting.staged_with_the_edit(repository, work.rewritten)
    only_staged = _noting_staged(edit, repository, staged, work.decision)

    def act() -> None:
        committing.save_staged(repository, only_staged, work.decision)
        if work.patch:
            files.write_atomically(kernel.folder / patch_name(work.decision), work.patch)
        rewriting.rewrite(repository, work.rewritten)
        edit.save()

    return JournalStep(work.decision, work.outcome, effect.head, ids_of(staged), effect=effect), act


def _noting_staged(edit: Edit, repository: Repository, staged: Blobs, decision_id: str) -> Blobs:
    """Find the staged text that is nowhere else, and have the decision say where it will be."""
    only_staged = committing.only_staged(repository, staged)
    if only_staged:
        fields = {Field.STAGED: committing.staged_ref(decision_id)}
        edit.document.set_fields(Section.DECISIONS, decision_id, fields)
    return only_staged


def _settle(kernel: Kernel, step: JournalStep, lock: int, commit: str | None = None) -> _Settled:
    """Finish the step or undo it, then clear the journal. It may be cut short, and run again."""
    repository, journal = Repository(kernel.root, lock), journal_path(kernel)
    if step.makes_a_commit:
        settled = _settle_commit(kernel, repository, step, commit)
    else:
        settled = _settle_rewrite(kernel, repository, step)
    written = [
        kernel.memory_path,
        Ledger(kernel.memory_path).path,
        kernel.folder / patch_name(step.decision),
        *(kernel.root / path for path in (step.effect.rewritten if step.effect else step.sources)),
    ]
    for path in written:
        files.remove_drafts(path)
    files.remove(journal)
    shutil.rmtree(journal.parent, ignore_errors=True)
    return settled


def _settle_commit(
    kernel: Kernel, repository: Repository, step: JournalStep, made: str | None
) -> _Settled:
    """Finish the step if its commit exists and holds what was meant. Otherwise undo it."""
    commit = committing.find_commit(repository, step, made)
    taken_back = (
        committing.take_back_if_altered(kernel, repository, step, commit) if commit else None
    )
    if commit and not taken_back:
        commits.catch_up_index(repository, step.start, commit, blobs_of(step.staged))
        if effect := step.effect:
            done = replace(effect, head=commit) if effect.commits else effect
            EffectFolder.of(kernel.root, effect).complete(done)
        return _Settled(is_finished=True)
    Ledger(kernel.memory_path).withdraw(step.decision)
    copies = (journal_path(kernel).with_name(name) for name in (_MEMORY_BEFORE, _MEMORY_AFTER))
    withdraw(kernel.memory_path, step.decision, *map(files.read_text, copies))
    committing.forget_staged(repository, step)
    return _Settled(is_finished=False, remark=taken_back or "")


def _settle_rewrite(kernel: Kernel, repository: Repository, step: JournalStep) -> _Settled:
    """Finish the step if the memory file has the decision. Otherwise put the files back."""
    memory = store.read_memory(kernel.memory_path)
    if all(each.id != step.decision for each in memory.decisions):
        return _Settled(is_finished=False, remark=_put_back(kernel, repository, step))
    remark = ""
    if step.effect:
        EffectFolder.of(kernel.root, step.effect).complete(step.effect)
    elif edited := rewriting.finish_discard_of_0_1(repository, step):
        remark = _left_alone(edited)
    rewriting.unstage_edits(repository, step)
    Ledger(kernel.memory_path).record(memory)
    return _Settled(is_finished=True, remark=remark)


def _put_back(kernel: Kernel, repository: Repository, step: JournalStep) -> str:
    if step.effect is None:
        return ""  # ktui 0.1.0 had not touched the files yet.
    edited = rewriting.put_back(repository, step.effect)
    files.remove(kernel.folder / patch_name(step.decision))
    if not edited:
        return ""
    copies = EffectFolder.of(kernel.root, step.effect).before.folder
    return f"{_left_alone(edited)} {tr('What it held before is in {folder}.', folder=copies)}"


def _left_alone(paths: list[str]) -> str:
    return tr("{files} has been edited since, and was left as it is.", files=", ".join(paths))
