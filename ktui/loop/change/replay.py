"""The accepted version of each file: what it would be had the user made no edit at all.

The merges, pulls, rebases and other decisions since the start are played over it again, without the
user's own commits.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from ktui.loop.change.checkout import Checkout, Stored
from ktui.loop.change.effects import Effect, EffectFolder, read_effects
from ktui.loop.change.route import Move, Route
from ktui.loop.change.start import Start, StartFolder
from ktui.project.contents import Content, renamed_among
from ktui.project.patching import Conflict, Rewrite, carried_over
from ktui.project.repository import FileDifference


class Replay:
    """The history since a start, without the user's work."""

    def __init__(self, checkout: Checkout, start: Start, folder: StartFolder) -> None:
        self._checkout = checkout
        self._start = start
        self._folder = folder
        self._base = start.commit
        # The files that would not be as the commit reached so far has them.
        self._otherwise: dict[str, Stored] = dict(start.decided)
        self.committed_to: set[str] = set()
        """The files that the user's own commits and resets have changed."""
        self.only_reset: set[str] = set()
        """Those of them that no such commit has."""
        self.tangled: set[str] = set()
        """The files that cannot be had without those commits."""
        self.by_others: list[Effect] = []
        """What other decisions have done along the way."""
        self._play()

    @property
    def decided_since(self) -> set[str]:
        """The files whose accepted versions other decisions have changed."""
        return {path for effect in self.by_others for path in effect.accepted}

    @cached_property
    def base(self) -> str:
        """The commit that is nearest to the accepted tree."""
        checkout = self._checkout
        assert checkout.git.head
        # Only a file that another decision has changed can have come to be as HEAD has it.
        differing = self.committed_to.intersection(self._otherwise)
        is_head = differing <= self.decided_since and all(
            self.accepted(path) == checkout.at_head(path) for path in differing
        )
        return checkout.git.head if is_head else self._base

    def accepted(self, path: str) -> Content | None:
        """The accepted file as it is now."""
        checkout = self._checkout
        return checkout.load(path, self._otherwise.get(path, checkout.committed.get(path)))

    def at_start(self, path: str) -> Content | None:
        """The accepted file as it was at the start."""
        committed = self._checkout.blobs(self._start.commit).get(path)
        return self._checkout.load(path, self._start.decided.get(path, committed))

    def _play(self) -> None:
        checkout, start = self._checkout, self._start
        assert checkout.git.head
        effects = read_effects(checkout.root, start.first_effect) if self._folder.hypothesis else []
        self._effects = [each for each in effects if each.hypothesis != self._folder.hypothesis]
        decided_here = {each.head for each in effects if each.commits}
        self._stop_at(start.commit)
        for move in Route(checkout, start, decided_here).moves(checkout.git.head):
            if move.incoming:
                self._let_arrive(move, move.incoming)
            else:
                self._pass_over(move)
            self._stop_at(move.new)

    def _pass_over(self, move: Move) -> None:
        for path, difference in self._checkout.repository.differences(move.old, move.new).items():
            if self._folder.kernel.is_record(path):
                continue
            if not move.is_reset:
                self.only_reset.discard(path)
            elif path not in self.committed_to:
                self.only_reset.add(path)
            self.committed_to.add(path)
            if self._otherwise.setdefault(path, difference.old) == difference.new:
                del self._otherwise[path]

    def _let_arrive(self, move: Move, incoming: str) -> None:
        repository = self._checkout.repository
        if not self._otherwise:
            self._base = move.new
            return
        fork = repository.merge_base(move.old, incoming) or move.old
        if fork == self._base:
            self._base = incoming
        theirs = repository.differences(fork, incoming, renames=True)
        # The second has the user's resolutions of conflicts, which the first could run into again.
        resolved = repository.differences(move.old, move.new, renames=True)
        ours = repository.differences(fork, move.old, renames=True) if fork != move.old else {}
        for name_at_fork, arrival in theirs.items():
            path = ours[name_at_fork].path if name_at_fork in ours else name_at_fork
            # What changes nothing may be a commit of the branch's own, which a rebase has copied.
            if path not in self._otherwise or not (path in resolved or path in self.committed_to):
                continue
            edits = [(each.old, each.new) for each in (arrival, resolved.get(path)) if each]
            name = self._name_without_the_user(path, arrival, move.old)
            self._merge(name, self._otherwise[name], edits)
            if arrival.path != name_at_fork:
                self._rename(name, arrival.path)

    def _name_without_the_user(self, path: str, arrival: FileDifference, commit: str) -> str:
        """What arrives for a file that the user has renamed is for the file under its old name."""
        checkout = self._checkout
        if self._otherwise[path] is not None:
            return path
        gone = (each for each in self._otherwise if each not in checkout.blobs(commit))
        old_files = {each: checkout.load(each, self._otherwise[each]) for each in gone}
        return renamed_among(old_files, checkout.load(path, arrival.old)) or path

    def _rename(self, old: str, new: str) -> None:
        self._otherwise[new] = self._otherwise.pop(old)
        for paths in (self.tangled, self.committed_to, self.only_reset):
            if old in paths:
                paths.remove(old)
                paths.add(new)

    def _stop_at(self, commit: str) -> None:
        """Do what decisions did, and what the user said, while this commit was checked out."""
        checkout = self._checkout
        for effect in (each for each in self._effects if each.head == commit):
            self.by_others.append(effect)
            for path, committed in effect.accepted.items():
                edit = EffectFolder.of(checkout.root, effect).acceptance(path)
                present = self._otherwise.get(path, checkout.blobs(commit).get(path))
                self._merge(path, present, [(edit.before, edit.after), (committed, edit.after)])
        for path in (each for each, head in self._start.rewound.items() if head == commit):
            self._otherwise[path] = self.at_start(path)
            self.tangled.discard(path)
            self.committed_to.add(path)

    def _merge(self, path: str, present: Stored, edits: Collection[tuple[Stored, Stored]]) -> None:
        """Make the first of these edits that fits. If none does, the file is tangled."""
        checkout = self._checkout
        self._otherwise[path] = present
        for before, after in edits:
            if before == present:
                self._otherwise[path] = after
                return
            with suppress(Conflict):
                edit = Rewrite(checkout.load(path, before), checkout.load(path, after))
                onto = checkout.load(path, present)
                self._otherwise[path] = carried_over(checkout.repository, edit, onto)
                return
        self.tangled.add(path)
