"""Changing what an open hypothesis counts as its own: its files, and its branch."""

from collections.abc import Collection
from dataclasses import replace

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.change.route import work_of
from ktui.loop.edits import journal
from ktui.loop.edits.choosing import choosing
from ktui.loop.state import KernelState
from ktui.memory.labels import Field
from ktui.model.memory import Hypothesis, Section
from ktui.project.config import Kernel


def _open_hypothesis(state: KernelState) -> Hypothesis:
    if state.memory.hypothesis is None:
        raise Refusal(tr("No hypothesis is open. `ktui propose` takes --take and --leave too."))
    return state.memory.hypothesis


def choose_files(kernel: Kernel, take: Collection[str], leave: Collection[str]) -> None:
    """Take files into the open hypothesis's change, and leave others out, from now on."""
    with journal.editing(kernel) as edit:
        state = KernelState(kernel, edit.memory)
        _open_hypothesis(state)
        state.start_folder.write(choosing(state, take, leave).start)


def leave_commits(kernel: Kernel, revisions: Collection[str]) -> None:
    """Count these commits of the user's as other work, which no decision touches."""
    with journal.editing(kernel) as edit:
        state = KernelState(kernel, edit.memory)
        _open_hypothesis(state)
        left = set(state.start.left_commits)
        for revision in revisions:
            commit = state.repository.resolve(revision)
            if commit is None:
                raise InputError(tr("git has no commit {revision}.", revision=revision))
            left.add(work_of(state.repository.authored(commit)))
        state.start_folder.write(replace(state.start, left_commits=frozenset(left)))


def move_here(kernel: Kernel) -> None:
    """Make the branch that is checked out the open hypothesis's."""
    with journal.editing(kernel) as edit:
        state = KernelState(kernel, edit.memory)
        hypothesis, branch = _open_hypothesis(state), state.git.branch
        state.checkout.require_settled()
        if branch is None:
            raise Refusal(tr("No branch is checked out. Make one first: git switch -c NAME"))
        state.start_folder.write(replace(state.start, branch=branch, has_moved=True))
        edit.document.set_fields(Section.STATE, hypothesis.id, {Field.BRANCH: branch})


def claiming(state: KernelState) -> KernelState:
    """Record that a benchmark measures these edits as the hypothesis's, and return the new state.

    Where two open hypotheses run one file, that settles whose an edit to it is.
    """
    if state.memory.hypothesis is None:
        return state
    change = state.change
    claimed = {*change.own, *change.claimable} - {state.kernel.file} - state.start.measured
    if not claimed:
        return state
    start = replace(state.start, measured=state.start.measured | claimed)
    state.start_folder.write(start)
    return state.starting_at(start) if change.claimable else state
