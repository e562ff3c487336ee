"""What a decision would do to each file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import final

from ktui.errors import Refusal
from ktui.language import tr, translatable
from ktui.loop.change.belonging import Belonging, EditedFile
from ktui.loop.change.entry import entries_in, with_entries
from ktui.loop.state import KernelState
from ktui.model.memory import Outcome
from ktui.project.config import CONFIG_NAME
from ktui.project.contents import Content, are_alike
from ktui.project.patching import Conflict, Rewrite, carried_over

_MOST_LEFT_LOGGED = 10
# Such a file may or may not be part of the change, and only the user knows.
_IN_DOUBT = (Belonging.SHARED, Belonging.UNLISTED)
_NOT_ITS_EDIT = (Belonging.OLDER, Belonging.NOT_RUN, Belonging.ANOTHERS)


class FileAct(StrEnum):
    """What is done to a file. Scripts may rely on the values."""

    COMMIT = "commit"
    RECORD = "record"
    """With `commit = false`, it goes into a commit that is on no branch."""
    RESTORE = "restore"
    DELETE = "delete"
    UNCOMMIT = "uncommit"
    """Its change is taken out of the branch, and stays in the working tree."""

    @property
    def word(self) -> str:
        """What was done, in the user's language."""
        return tr(_ACT_WORDS[self])


_ACT_WORDS = {
    FileAct.COMMIT: translatable("committed"),
    FileAct.RECORD: translatable("recorded"),
    FileAct.RESTORE: translatable("restored"),
    FileAct.DELETE: translatable("deleted"),
    FileAct.UNCOMMIT: translatable("uncommitted"),
}


@final
@dataclass(frozen=True)
class FileAction:
    """A file that a decision touches."""

    path: str
    action: FileAct


@dataclass(frozen=True)
class FilePlan:
    """The `files` that a decision touches, and the edited ones that are `left` as they are.

    `remarks` tell the user what is still to do afterwards.
    """

    files: tuple[FileAction, ...]
    left: tuple[EditedFile, ...] = ()
    remarks: tuple[str, ...] = ()
    rewritten: dict[str, Rewrite] = field(default_factory=dict)
    accepted: dict[str, Rewrite] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        """The plan as the log has it."""
        parts = [f"{each.path} ({each.action.word})" for each in self.files]
        parts = parts or [tr("none changed")]
        for each in self.left[:_MOST_LEFT_LOGGED]:
            parts.append(tr("{path} (left: {why})", path=each.path, why=each.why))
        if len(self.left) > _MOST_LEFT_LOGGED:
            parts.append(tr("and {count} more", count=len(self.left) - _MOST_LEFT_LOGGED))
        return "; ".join(parts)


def rewriting_actions(rewrites: dict[str, Rewrite]) -> tuple[FileAction, ...]:
    """Name what these rewrites do."""
    return tuple(
        FileAction(path, FileAct.RESTORE if each.after else FileAct.DELETE)
        for path, each in rewrites.items()
    )


def plan(state: KernelState, outcome: Outcome) -> FilePlan:
    """Work out what deciding so would do. Raises Refusal where that is not safe to say."""
    state.change.require_separable(state.kernel.name)
    return _keeping(state) if outcome is Outcome.KEEP else _dropping(state)


def _dropping(state: KernelState) -> FilePlan:
    change = state.change
    if not change.own:
        # Otherwise the log would say that the edit is gone, and it may well not be.
        _require_no_doubt(state, (*_IN_DOUBT, Belonging.ARRIVED))
        if not state.checkout.tracked.isdisjoint(change.paths(Belonging.OLDER)):
            _require_no_doubt(state, [Belonging.OLDER])
    rewritten = {path: each.backwards for path, each in change.rewrites(Belonging.CHANGE).items()}
    accepted = {}
    for path in state.past.replay.committed_to.intersection(rewritten):
        at_head, wanted = state.checkout.at_head(path), change.histories[path].accepted
        if not are_alike(at_head, wanted) and (wanted or path != CONFIG_NAME):
            accepted[path] = Rewrite(at_head, wanted)
    remarks = []
    if older := [each.path for each in change.files if each.has_older_edit]:
        remarks.append(tr("The older edits to {files} stay.", files=", ".join(older)))
    if accepted:
        remark = tr(
            "Your own commits have the edit to {files}. Commit the files as they are afterwards, "
            "to take it out of the branch too. If one of those commits is other work: "
            "ktui change {kernel} --leave-commit REV",
            files=", ".join(sorted(accepted)),
            kernel=state.kernel.name,
        )
        remarks.append(remark)
    left = _left(state, touched=rewritten)
    return FilePlan(rewriting_actions(rewritten), left, tuple(remarks), rewritten, accepted)


def _keeping(state: KernelState) -> FilePlan:
    change, checkout = state.change, state.checkout
    _require_no_doubt(state, _IN_DOUBT)
    accepted = {}
    for path in change.paths(Belonging.CHANGE, Belonging.SPEC):
        accepted[path] = Rewrite(change.histories[path].accepted, _without_older_edit(state, path))
    for path in _newly_needed(state):
        accepted[path] = Rewrite(None, checkout.today(path))
    act = FileAct.COMMIT if state.kernel.settings.commit else FileAct.RECORD
    actions = tuple(FileAction(path, act) for path in sorted(accepted))
    left = _left(state, touched=accepted)
    sources = accepted.keys() - {CONFIG_NAME}
    uncommitted = [path for path in sources if accepted[path].after != checkout.today(path)]
    uncommitted += [each.path for each in left if each.path in change.kernel_files]
    if state.kernel.settings.commit:
        # An earlier discard of committed work has left these for the user to commit.
        restored = change.kernel_files.intersection(state.start.decided) - accepted.keys()
        uncommitted += [path for path in restored if checkout.today(path) != checkout.at_head(path)]
    remarks = []
    if uncommitted:
        remark = tr(
            "Both sides ran with other edits to {files}. Those stay uncommitted.",
            files=", ".join(sorted(set(uncommitted))),
        )
        remarks.append(remark)
    return FilePlan(actions, left, tuple(remarks), accepted=accepted)


def _left(state: KernelState, touched: Iterable[str]) -> tuple[EditedFile, ...]:
    paths = set(touched)
    return tuple(each for each in state.change.files if each.path not in paths)


def _require_no_doubt(state: KernelState, doubtful: Iterable[Belonging]) -> None:
    for each in (each for each in state.change.files if each.belonging in doubtful):
        raise Refusal(
            tr(
                "ktui cannot tell whether {path} is part of this change: {why}. Say so with "
                "`ktui change {kernel} --take {path}`, or with --leave.",
                path=each.path,
                why=each.why,
                kernel=state.kernel.name,
            )
        )


def _newly_needed(state: KernelState) -> list[str]:
    """Files from before the hypothesis that git lacks, and that only the change imports.

    If git has such a file, and it is edited, the commit would run other code than was measured.
    """
    change = state.change
    if not change.paths(*_NOT_ITS_EDIT) or not state.is_readable:
        return []
    only_today = state.candidate.source.keys() - state.without_change.source.keys()
    only_today |= {f"{folder}/__init__.py" for path in only_today for folder in Path(path).parents}
    needed = []
    for path in only_today.intersection(change.paths(*_NOT_ITS_EDIT)):
        if path not in state.checkout.committed:
            needed.append(path)
        elif path in change.kernel_files:
            raise Refusal(
                tr(
                    "Only the candidate runs {path}, whose uncommitted edit is no part of the "
                    "change. Commit that edit, or take it in with "
                    "`ktui change {kernel} --take {path}`.",
                    path=path,
                    kernel=state.kernel.name,
                )
            )
    return needed


def _was_imported(state: KernelState, path: str) -> bool:
    return state.is_readable and path in state.without_change.source


def _without_older_edit(state: KernelState, path: str) -> Content | None:
    """The file to commit: today's, less an edit from before the hypothesis."""
    history, repository = state.change.histories[path], state.repository
    today, baseline, accepted = history.today, history.baseline, history.accepted
    if path == CONFIG_NAME:
        root = state.kernel.root
        moved = dict(entries_in(today, root).items() - entries_in(baseline, root).items())
        return with_entries(accepted, root, moved) if accepted else today
    is_newly_imported = accepted is None and not _was_imported(state, path)
    if baseline == accepted or is_newly_imported:
        return today
    if repository.store(path, baseline) == repository.store(path, accepted):
        return today  # A clean filter keeps that edit out by itself.
    try:
        return carried_over(repository, Rewrite(baseline, today), accepted)
    except Conflict:
        raise Refusal(
            tr(
                "The change to {path} builds on an uncommitted edit that is older than the "
                "hypothesis, and cannot be committed without it. Commit that edit, or take it in "
                "with `ktui change {kernel} --take {path}` and benchmark again.",
                path=path,
                kernel=state.kernel.name,
            )
        ) from None
