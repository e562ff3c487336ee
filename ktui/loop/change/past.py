"""Each file as it would be today, had the user done nothing since the hypothesis started.

The merges, pulls, rebases and other decisions since then are played over the start again, without
the user's own commits.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ktui.loop.change.checkout import Checkout, Stored
from ktui.loop.change.effects import Effect, EffectFolder, read_effects
from ktui.loop.change.route import Move, Route
from ktui.loop.change.start import Start, StartFolder
from ktui.project.contents import Content, are_alike, renamed_among
from ktui.project.patching import Conflict, OnConflict, Rewrite, carried_over, lacks
from ktui.project.repository import FileDifference
from ktui.project.trees import Reverted


@dataclass(frozen=True)
class FileHistory:
    """One file with and without the user's edits. None stands for no file."""

    today: Content | None
    baseline: Content | None
    """Without what the user has done since the start."""
    accepted: Content | None
    """Without the edits that were older still."""

    @property
    def is_changed(self) -> bool:
        return not are_alike(self.today, self.baseline)

    @property
    def is_edited(self) -> bool:
        """Whether it has any edit, old or new."""
        return self.is_changed or not are_alike(self.today, self.accepted)


class Past:
    """The tree without the user's work."""

    def __init__(self, checkout: Checkout, start: Start, folder: StartFolder) -> None:
        self._checkout = checkout
        self.start = start
        self._folder = folder
        self._base = start.commit
        self.committed_to: set[str] = set()
        """The files that the user's own commits have changed."""
        self.decided_since: set[str] = set()
        """The files that other decisions have changed."""
        # The files that would not be as the commit reached so far has them.
        self._otherwise: dict[str, Stored] = dict(start.decided)
        self._tangled: set[str] = set()
        self._by_others: list[Effect] = []
        self._histories: dict[str, FileHistory] = {}
        self._replay()

    @property
    def has_hypothesis(self) -> bool:
        return bool(self._folder.hypothesis)

    @cached_property
    def base(self) -> str:
        """The commit that is nearest to it."""
        checkout = self._checkout
        assert checkout.git.head
        # Only a file that another decision has changed can have come to be as HEAD has it.
        differing = self.committed_to.intersection(self._otherwise)
        is_head = differing <= self.decided_since and all(
            self._accepted(path) == checkout.at_head(path) for path in differing
        )
        return checkout.git.head if is_head else self._base

    def tree(self, replaced: Mapping[str, Content | None]) -> Reverted:
        """Today's tree with these files replaced."""
        return Reverted(self._checkout.root, replaced, self.base, self._checkout.tracked)

    def _replay(self) -> None:
        checkout, start = self._checkout, self.start
        assert checkout.git.head
        effects = read_effects(checkout.root, start.first_effect) if self.has_hypothesis else []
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
                self._rename(path, arrival.path)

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
        for paths in (self._tangled, self.committed_to):
            if old in paths:
                paths.remove(old)
                paths.add(new)

    def _stop_at(self, commit: str) -> None:
        """Do what decisions did, and what the user said, while this commit was checked out."""
        checkout = self._checkout
        for effect in (each for each in self._effects if each.head == commit):
            self._by_others.append(effect)
            for path, committed in effect.accepted.items():
                edit = EffectFolder.of(checkout.root, effect).acceptance(path)
                present = self._otherwise.get(path, checkout.blobs(commit).get(path))
                self._merge(path, present, [(edit.before, edit.after), (committed, edit.after)])
                self.decided_since.add(path)
        for path in (each for each, head in self.start.rewound.items() if head == commit):
            self._otherwise[path] = self._at_start(path)
            self._tangled.discard(path)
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
        self._tangled.add(path)

    @cached_property
    def suspects(self) -> frozenset[str]:
        """The files that may have an edit, but for new ones that git does not track."""
        checkout, start = self._checkout, self.start
        # A clean filter can hide an edit from git.
        unseen = (
            path
            for path in start.kernel_files
            if checkout.today(path) != self._folder.copies.get(path)
        )
        edited = {*checkout.edits.paths, *self.committed_to, *start.edited, *unseen}
        return frozenset(path for path in edited if not self._folder.kernel.is_record(path))

    def history(self, path: str) -> FileHistory:
        """Work one file out. Raises Conflict if the user's edits cannot be told from others'."""
        if path not in self._histories:
            self._histories[path] = self._work_out(path)
        return self._histories[path]

    def _work_out(self, path: str) -> FileHistory:
        checkout, start = self._checkout, self.start
        today, name_then = checkout.today(path), self._renamed_from.get(path, path)
        # No commit shows that a file has gone which was in none.
        is_uncommitted_file = path in start.saved and path not in checkout.blobs(start.commit)
        has_gone = today is None and is_uncommitted_file
        is_as_committed = path not in self.committed_to and are_alike(today, checkout.at_head(path))
        if is_as_committed and not has_gone:
            return FileHistory(today, today, today)
        if path in self._tangled:
            raise Conflict
        accepted = self._accepted(path)
        if {path, name_then} & start.taken:
            return FileHistory(today, accepted, accepted)
        if has_gone:
            return FileHistory(None, accepted or self._folder.copies.get(path), accepted)
        if are_alike(today, accepted):
            return FileHistory(today, accepted, accepted)
        if start.was_unsaved(path):
            return self._of_unsaved(path, accepted)
        baseline = self._without_work(path, name_then, accepted)
        if path in self.committed_to and baseline != accepted:
            is_older_committed = not lacks(
                checkout.repository, checkout.at_head(path), Rewrite(accepted, baseline)
            )
            return FileHistory(today, baseline, baseline if is_older_committed else accepted)
        return FileHistory(today, baseline, accepted)

    def _without_work(self, path: str, name_then: str, accepted: Content | None) -> Content | None:
        today, older = self._checkout.today(path), self._older_edit(path, name_then)
        if older is None:
            return accepted
        if today and not accepted and (old_name := self._renamed_by(older)):
            # Git brings what arrives for the old name into the file under its new one.
            older = Rewrite(self._at_start(old_name), older.after)
            accepted = self._accepted(old_name)
        return self._with_older_edit(older, accepted, today)

    def _accepted(self, path: str) -> Content | None:
        checkout = self._checkout
        return checkout.load(path, self._otherwise.get(path, checkout.committed.get(path)))

    def _renamed_by(self, older: Rewrite) -> str | None:
        """The file that this older edit had renamed, if it is a rename."""
        if older.before or not older.after:
            return None
        deleted = (each for each in self.start.edited if not self._folder.copies.get(each))
        old_name = renamed_among({each: self._at_start(each) for each in deleted}, older.after)
        return old_name if old_name and self._accepted(old_name) else None

    def _with_older_edit(
        self, older: Rewrite, accepted: Content | None, today: Content | None
    ) -> Content | None:
        """The accepted file with the older edit, unless that was stashed or checked out since."""
        repository = self._checkout.repository
        is_back = older.after is None and today is not None
        if is_back or lacks(repository, today, older):
            return accepted
        # Where it has met an arrival on the same lines, today's file shows which of them stayed.
        if_it_stayed = self._with(older, accepted)
        if_it_went = self._with(Rewrite(older.before, accepted), older.after)
        has_stayed = lacks(repository, today, Rewrite(if_it_stayed, if_it_went))
        merged = if_it_stayed if has_stayed else if_it_went
        return accepted if lacks(repository, today, Rewrite(accepted, merged)) else merged

    def _of_unsaved(self, path: str, accepted: Content | None) -> FileHistory:
        today = self._checkout.today(path)
        time_s = self.start.time_s
        if today and time_s and (self._checkout.root / path).lstat().st_mtime >= time_s + 1:
            raise Conflict
        return FileHistory(today, today, accepted)

    def _older_edit(self, path: str, name_then: str) -> Rewrite | None:
        """The uncommitted edit that a file had at the start, if any."""
        if name_then not in self.start.saved:
            return None
        before = self._at_start(name_then)
        after = self._folder.copies.get(name_then)
        # Another hypothesis's edit is older than this one, until that is kept or discarded.
        for effect in self._by_others if before != after else ():
            folder = EffectFolder.of(self._checkout.root, effect)
            if path in effect.accepted:
                before, after = (
                    self._with(folder.acceptance(path), each) for each in (before, after)
                )
            if path in effect.rewritten:
                after = self._with(folder.rewrite(path), after)
        return None if before == after else Rewrite(before, after)

    def _with(self, edit: Rewrite, onto: Content | None) -> Content | None:
        return carried_over(self._checkout.repository, edit, onto, OnConflict.TAKE_THEIRS)

    def _at_start(self, path: str) -> Content | None:
        """The accepted file as it was at the start."""
        committed = self._checkout.blobs(self.start.commit).get(path)
        return self._checkout.load(path, self.start.decided.get(path, committed))

    @cached_property
    def _renamed_from(self) -> dict[str, str]:
        """Files with older edits that an arrival has renamed, by their new names."""
        checkout, start = self._checkout, self.start
        gone = [path for path in start.edited if path not in checkout.committed]
        if not gone or not checkout.git.head or checkout.git.head == start.commit:
            return {}
        moved = checkout.repository.differences(start.commit, checkout.git.head, renames=True)
        arrived = (path for path in gone if path in moved and self._otherwise.get(path) is None)
        return {moved[path].path: path for path in arrived}
