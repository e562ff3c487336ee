"""The user's word on which files are part of a change."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.change.belonging import Belonging
from ktui.loop.change.checkout import Checkout
from ktui.loop.change.entry import entries_in
from ktui.loop.state import KernelState
from ktui.model.evidence import Evidence
from ktui.model.run import Run
from ktui.project.config import CONFIG_NAME, Kernel, inside, split_entry
from ktui.project.trees import matching


@dataclass(frozen=True)
class FileChoice:
    """Files to take into a change, and files to leave out, by their paths from the root."""

    take: tuple[str, ...] = ()
    leave: tuple[str, ...] = ()


@dataclass(frozen=True)
class CommittedEdit:
    """The files in which a `run` measured an edit on top of `commit`, and which HEAD now has."""

    run: Run
    commit: str
    paths: tuple[str, ...]


def choosing(state: KernelState, take: Collection[str], leave: Collection[str]) -> KernelState:
    """The same moment, with these files taken into the open hypothesis's change or left out."""
    hypothesis = state.memory.hypothesis
    if hypothesis is None or not (take or leave):
        return state
    choice = checked_choice(state, take, leave)
    taken, left, start = set(choice.take), frozenset(choice.leave), state.start
    committed = committed_edit(state, state.cited(hypothesis.evidence))
    if committed and not state.change.own and not taken.isdisjoint(committed.paths):
        start = replace(start, commit=committed.commit)
        taken.update(committed.paths)
    elif returning := start.left & taken:
        # A file that is taken back comes as it was, without an older edit that it may have.
        start = replace(start, left=start.left - returning)
        taken -= returning.intersection(state.starting_at(start).change.own)
    # Nothing of these is the user's by the rules, so taking one means all of it.
    unclear = state.starting_at(start).change.paths(Belonging.ARRIVED, Belonging.TANGLED)
    rewound = dict.fromkeys(taken.intersection(unclear), state.head)
    return state.starting_at(
        replace(
            start,
            taken=start.taken | taken,
            left=(start.left - taken) | left,
            rewound=start.rewound | rewound,
        )
    )


def committed_edit(state: KernelState, evidence: Iterable[Evidence]) -> CommittedEdit | None:
    """Find an edit that this evidence measured, and that was then committed with no decision."""
    checkout = state.checkout
    decided = {decision.run for decision in state.memory.standing_decisions}
    for run in (each for each in evidence if isinstance(each, Run) and each.id not in decided):
        commit, old, new = run.candidate.commit, run.baseline, run.candidate.files
        if not (old and commit and commit == old.commit and commit != state.head):
            continue
        if not state.is_of_today(run) or not state.repository.resolve(commit):
            continue
        then = checkout.blobs(commit)
        edited = (path for path in new if new[path] != old.files.get(path))
        if paths := tuple(
            each for each in edited if checkout.committed.get(each) != then.get(each)
        ):
            return CommittedEdit(run, commit, paths)
    return None


def checked_choice(state: KernelState, take: Iterable[str], leave: Iterable[str]) -> FileChoice:
    """Turn the paths that a user gave into edited files. A folder stands for those in it."""
    kernel, checkout = state.kernel, state.checkout
    listed = [each.path for each in state.change.files]
    taken = [path for typed in take for path in _edited(kernel, checkout, listed, typed)]
    left = [path for typed in leave for path in _edited(kernel, checkout, listed, typed)]
    committed = entries_in(checkout.at_head(CONFIG_NAME), kernel.root) if taken else {}
    entry = committed.get(kernel.name, kernel.entry)
    if kernel.file in taken and entry != kernel.entry:
        # A renamed entry comes with its old name, and with its line of the config.
        taken += [split_entry(entry)[0], CONFIG_NAME]
    if both := sorted({*taken} & {*left}):
        raise InputError(tr("{path} cannot be both taken in and left out.", path=both[0]))
    return FileChoice(tuple(taken), tuple(left))


def _edited(kernel: Kernel, checkout: Checkout, listed: Collection[str], typed: str) -> list[str]:
    path = os.path.normpath(typed)
    if Path(path).is_absolute():
        path = os.path.relpath(Path(path).parent.resolve() / Path(path).name, kernel.root)
    path = inside(kernel.root, path)
    if path in listed:
        return [path]
    if kernel.is_record(path) or path == CONFIG_NAME:
        raise InputError(tr("{path} is ktui's own, and is never part of a change.", path=path))
    found = {*matching(listed, [path]), *checkout.repository.edits([path], untracked=True).paths}
    # An edit that is in a commit shows in no status.
    if not found and path in checkout.committed:
        found = {path}
    if not found:
        raise InputError(tr("{path} has no edit, or git ignores it.", path=path))
    return sorted(each for each in found if not kernel.is_record(each) and each != CONFIG_NAME)
