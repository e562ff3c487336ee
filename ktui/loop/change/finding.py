"""Choosing which of the edited files make a kernel's change.

A file is the kernel's if the kernel runs its code, or if the user says so. Being imported by a
package is not enough.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ktui.loop.change.belonging import Belonging, Change, EditedFile
from ktui.loop.change.checkout import Checkout
from ktui.loop.change.entry import entries_in, moved_with, with_entries
from ktui.loop.change.neighbours import Neighbours
from ktui.loop.change.past import FileHistory, Past
from ktui.loop.change.running import Clues, KernelFiles
from ktui.model.run import Run
from ktui.project.config import CONFIG_NAME, Kernel, split_entry
from ktui.project.contents import are_alike
from ktui.project.patching import Conflict
from ktui.project.sources import imported_by, scan_source
from ktui.project.trees import Tree, matching
from ktui.runs.start.spec_formats import is_program


class ChangeFinder:
    """Works out one kernel's change."""

    def __init__(
        self, kernel: Kernel, checkout: Checkout, neighbours: Neighbours, past: Past, clues: Clues
    ) -> None:
        self._kernel = kernel
        self._checkout = checkout
        self._neighbours = neighbours
        self._past = past
        self._start = past.start
        self._clues = clues
        self._histories: dict[str, FileHistory] = {}
        self._entry_then = self._entry_of_the_baseline()
        self._files = KernelFiles(kernel, self._entry_then, checkout, past, clues)

    def find(self, measurements: Sequence[Run]) -> Change:
        """List the edited files that bear on the kernel. `measurements` are the hypothesis's."""
        kernel_files = self._files.run | (self._start.taken - {CONFIG_NAME})
        listed = {}
        for path in self._maybe_edited(kernel_files):
            if edited := self._edited_file(path, path in kernel_files):
                listed[path] = edited
        for path in self._bound_up_with(listed):
            listed[path] = self._edited_file(path, is_run=True) or listed[path]
        arrived = self._arrived(measurements)
        if self._start.has_moved and not self._changed(listed, Belonging.CHANGE):
            arrived |= self._moved_since_the_start(kernel_files)
        for path in arrived.difference(listed):
            listed[path] = EditedFile.of(path, Belonging.ARRIVED)
        if self._entry_then != self._kernel.entry:
            listed[CONFIG_NAME] = EditedFile.of(CONFIG_NAME, Belonging.CHANGE)
        return Change(
            files=tuple(listed[path] for path in sorted(listed)),
            histories=self._histories,
            entry=self._entry_then,
            kernel_files=frozenset(kernel_files),
            loaded=frozenset({*self._files.loaded, *self._clues.spec_source}),
            has_been_run=bool(self._clues.runs),
        )

    def _maybe_edited(self, kernel_files: Collection[str]) -> set[str]:
        kernel, checkout = self._kernel, self._checkout
        paths = {*kernel_files, *self._files.loaded, *self._clues.spec_source, *self._start.left}
        if is_program(kernel.spec):
            paths |= checkout.edits.paths  # No scan can tell all that a build reads.
        paths = {path for path in paths if not kernel.is_record(path) and path != CONFIG_NAME}
        untracked = checkout.untracked(paths)
        if not self._past.has_hypothesis:
            untracked -= self._files.data_of_baselines  # HEAD's kernel needs them too.
        return untracked | (paths & self._past.suspects)

    def _edited_file(self, path: str, is_run: bool) -> EditedFile | None:
        """How the file stands, or None if it has no edit after all."""
        history = None
        with suppress(Conflict):
            history = self._histories[path] = self._past.history(path)
            if not history.is_edited:
                return None
        if self._is_outside_git(path):
            return EditedFile.of(path, Belonging.OUTSIDE_GIT)
        if path in self._start.left:
            return EditedFile.of(path, Belonging.LEFT_OUT)
        is_the_spec = path == self._kernel.spec and path != self._kernel.file
        if is_the_spec or (not is_run and path in self._files.of_the_spec):
            return self._of_the_spec(path, history)
        if not is_run:
            return EditedFile.of(path, Belonging.NOT_RUN)
        if history and not history.is_changed:
            return self._of_another(path) or EditedFile.of(path, Belonging.OLDER)
        if not_its_own := self._unlisted(path) or self._of_another(path):
            return not_its_own
        if history is None:
            return EditedFile.of(path, Belonging.TANGLED)
        if are_alike(history.baseline, history.accepted):
            return EditedFile.of(path, Belonging.CHANGE)
        return EditedFile.partly(path)

    def _is_outside_git(self, path: str) -> bool:
        """The start has a copy of every file that the kernel runs, so such an edit is seen too."""
        checkout, start = self._checkout, self._start
        known = (checkout.tracked, start.edited, checkout.blobs(start.commit))
        return (
            path in start.saved
            and not any(path in each for each in known)
            and not checkout.untracked([path])
        )

    def _of_the_spec(self, path: str, history: FileHistory | None) -> EditedFile:
        """A keep's commit needs the spec that was measured, however old its edit is."""
        today, at_head = self._checkout.today(path), self._checkout.at_head(path)
        if history is None:
            self._histories[path] = FileHistory(today, at_head, at_head)
        elif path == self._kernel.spec or at_head is None:
            self._histories[path] = replace(history, baseline=history.accepted)
        elif not history.is_changed:
            return EditedFile.of(path, Belonging.OLDER)
        return EditedFile.of(path, Belonging.SPEC)

    def _is_surely_its_own(self, path: str) -> bool:
        return path in self._files.entries or path in self._start.taken

    def _unlisted(self, path: str) -> EditedFile | None:
        patterns = self._kernel.sources
        if not patterns or self._is_surely_its_own(path) or matching([path], patterns):
            return None
        return EditedFile.of(path, Belonging.UNLISTED)

    def _of_another(self, path: str) -> EditedFile | None:
        """How a file stands that another kernel's open hypothesis may have edited."""
        if self._is_surely_its_own(path) or path in self._start.measured:
            return None
        other = self._neighbours.editor_of(path, but=self._kernel)
        if other is None:
            return None
        if other.owns(path):
            return EditedFile.of(path, Belonging.ANOTHERS, other.kernel.name)
        history = self._histories.get(path)
        is_older = history is not None and not history.is_changed
        return None if is_older else EditedFile.of(path, Belonging.SHARED, other.kernel.name)

    def _bound_up_with(self, listed: Mapping[str, EditedFile]) -> set[str]:
        """Files that the kernel does not run, but that must come and go with the change.

        They are the files that import one that the change adds or deletes, and the new files that
        only the change imports.
        """
        own, others = (
            self._changed(listed, each) for each in (Belonging.CHANGE, Belonging.NOT_RUN)
        )
        if not own or not others:
            return set()
        added = {path for path in own if self._histories[path].baseline is None}
        deleted = {path for path in own if self._histories[path].today is None}
        today, then = self._checkout.tree, self._without({*own, *others})
        found = {
            path
            for path in others & self._files.loaded
            if self._imports(today, path) & added or self._imports(then, path) & deleted
        }
        new = {path for path in others if self._histories[path].baseline is None}
        baseline, file_then = self._without(own | found), split_entry(self._entry_then)[0]
        if new and baseline.exists(file_then):
            flags = self._kernel.settings.cuda.nvcc_flags(self._kernel.root)
            loaded_then = scan_source(baseline, file_then, nvcc_flags=flags)
            found |= new.intersection(self._clues.source).difference(loaded_then)
        return found

    def _changed(self, listed: Mapping[str, EditedFile], belonging: Belonging) -> set[str]:
        known = (path for path in self._histories if path in listed)
        return {
            path
            for path in known
            if listed[path].belonging is belonging and self._histories[path].is_changed
        }

    def _without(self, paths: Collection[str]) -> Tree:
        return self._past.tree({path: self._histories[path].baseline for path in paths})

    def _imports(self, tree: Tree, path: str) -> set[str]:
        if not path.endswith(".py") or not tree.exists(path):
            return set()
        return imported_by(tree, self._kernel.file, path)

    def _entry_of_the_baseline(self) -> str:
        """If that is not today's entry, this line of `ktui.toml` is part of the change."""
        kernel = self._kernel
        if CONFIG_NAME not in self._past.suspects or CONFIG_NAME in self._start.left:
            return kernel.entry
        with suppress(Conflict):
            history = self._past.history(CONFIG_NAME)
            then, today = (
                entries_in(each, kernel.root) for each in (history.baseline, history.today)
            )
            moved = moved_with(kernel, then, today) if kernel.name in today else []
            entries = {name: then[name] for name in moved}
            before = history.today and entries and with_entries(history.today, kernel.root, entries)
            if before:
                at_head = self._checkout.at_head(CONFIG_NAME)
                accepted = at_head and with_entries(at_head, kernel.root, entries)
                self._histories[CONFIG_NAME] = FileHistory(history.today, before, accepted)
                return entries[kernel.name]
        return kernel.entry

    def _arrived(self, measurements: Sequence[Run]) -> set[str]:
        """Files that still have the edit that was measured, though it is no longer the user's."""
        tree = self._checkout.tree
        found: set[str] = set()
        for run in measurements:
            old, new = run.baseline.files if run.baseline else {}, run.candidate.files
            differing = (path for path in old if new.get(path, old[path]) != old[path])
            found.update(path for path in differing if tree.hash_of(path) == new[path])
        return self._moved_since_the_start(found)

    def _moved_since_the_start(self, paths: Collection[str]) -> set[str]:
        """Those of `paths` that commits have changed, other than a decision's."""
        at_start = self._checkout.blobs(self._start.commit) if paths else {}
        moved = {path for path in paths if self._checkout.committed.get(path) != at_start.get(path)}
        return moved - self._past.replay.decided_since - self._start.left
