"""How a branch has moved since a hypothesis started: by the user's own commits, or by arrivals.

The branch's reflog says so. It tells a commit made here from one that was pulled, whoever wrote it.
Without a reflog that reaches back to the start, as in a fresh clone, the commits' authors must do.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from ktui.loop.change.checkout import Checkout
from ktui.loop.change.start import Start
from ktui.model.imports import content_hash
from ktui.project.repository import AuthoredCommit

DECISION_TRAILER = "Ktui-Decision:"

_MADE_HERE = re.compile(r"(commit|commit \((initial|cherry-pick)\)|cherry-pick|revert|am):")
_REBASED_ONTO = re.compile(r"\bonto ([0-9a-f]{40,64})$")
_REBASED_BY_OLD_GIT = "finished: returning to"
_SQUASH_MERGE = "Squashed commit of the following:"


@dataclass(frozen=True)
class Move:
    """The branch going from one commit to another.

    `incoming` is the commit that was merged, pulled or rebased onto. It is None for the user's own
    work.
    """

    old: str
    new: str
    incoming: str | None
    is_reset: bool = False


class Route:
    """The moves from the start to HEAD. Those that a reset has taken back are not among them."""

    def __init__(self, checkout: Checkout, start: Start, decided_here: Collection[str]) -> None:
        self._checkout = checkout
        self._repository = checkout.repository
        self._start = start
        self._decided_here = decided_here

    def moves(self, head: str) -> list[Move]:
        """The moves, oldest first."""
        if head == self._start.commit:
            return []
        return self._by_reflog(head) or self._by_authors(head)

    def _by_reflog(self, head: str) -> list[Move]:
        branch = self._checkout.git.branch
        first_arrivals: dict[str, tuple[str, AuthoredCommit]] = {}
        at = None
        for entry in self._repository.reflog(f"refs/heads/{branch}") if branch else ():
            if at:
                first_arrivals.setdefault(entry.id, (at, entry))
            if at or entry.id == self._start.commit:
                at = entry.id
        if head not in first_arrivals:
            return []
        moves = []
        while head != self._start.commit:
            head, entry = first_arrivals[head]
            moves.append(self._logged_move(head, entry))
        return moves[::-1]

    def _logged_move(self, old: str, entry: AuthoredCommit) -> Move:
        how = entry.arrival
        is_own = (
            entry.id in self._decided_here
            or how.startswith("commit (amend):")
            or (_MADE_HERE.match(how) and self._is_the_users(entry))
            # Going back behind the start alters the files as an edit would.
            or (how.startswith("reset:") and self._repository.contains(old, entry.id))
        )
        is_older = self._start.has_moved and entry.authored_s < self._start.time_s
        if is_own and not is_older and work_of(entry) not in self._start.left_commits:
            return Move(old, entry.id, None, is_reset=how.startswith("reset:"))
        if onto := _REBASED_ONTO.search(how):
            return Move(old, entry.id, onto[1])
        if _REBASED_BY_OLD_GIT in how:
            return Move(old, entry.id, self._under_the_copies(old, entry.id))
        return _arrival(old, entry)

    def _under_the_copies(self, old: str, new: str) -> str:
        """The commit that a rebase went onto, where the reflog does not name it."""
        originals = {work_of(each) for each in self._repository.commits_between(new, old)}
        onto = new
        for commit in reversed(self._repository.first_parents(old, new)):
            if work_of(commit) not in originals:
                break
            onto = commit.parents[0]
        return onto

    def _by_authors(self, head: str) -> list[Move]:
        start = self._start
        line = self._repository.first_parents(start.commit, head)
        # A rebase has copied the commits that were there at the start.
        older = {work_of(each) for each in self._repository.commits_between(head, start.commit)}
        at = next(iter(line[0].parents), line[0].id) if line else head
        moves = [] if at == start.commit else [Move(start.commit, at, at)]
        for commit in line:
            is_left_out = work_of(commit) in older or work_of(commit) in start.left_commits
            is_new = commit.authored_s >= start.time_s and not is_left_out
            is_own = is_new and len(commit.parents) == 1 and self._is_the_users(commit)
            move = Move(at, commit.id, None) if is_own else _arrival(at, commit)
            if moves and _is_fast_forward(moves[-1]) and _is_fast_forward(move):
                move = Move(moves.pop().old, commit.id, commit.id)
            moves.append(move)
            at = commit.id
        return moves

    def _is_the_users(self, commit: AuthoredCommit) -> bool:
        if DECISION_TRAILER in commit.message or commit.message.startswith(_SQUASH_MERGE):
            return False
        return not self._identities.isdisjoint(commit.author)

    @cached_property
    def _identities(self) -> set[str]:
        """The user's names and addresses, at the start and now."""
        return {*self._start.author, *self._repository.identity()} - {""}


def _arrival(old: str, commit: AuthoredCommit) -> Move:
    is_merge_into_old = len(commit.parents) == 2 and commit.parents[0] == old
    return Move(old, commit.id, commit.parents[1] if is_merge_into_old else commit.id)


def _is_fast_forward(move: Move) -> bool:
    return move.incoming == move.new


def work_of(commit: AuthoredCommit) -> str:
    """Name what a commit has in common with the copies that a rebase makes of it."""
    subject = commit.message.partition("\n")[0]
    return content_hash(ascii((commit.author, commit.authored_s, subject)).encode())
