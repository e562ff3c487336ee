"""Where a kernel stands in the loop: its memory, its runs, and how its source has changed."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.lineage import MeasuredDecision, read_lineage
from ktui.memory.store import read_latest, read_memory
from ktui.model import ids
from ktui.model.evidence import Evidence, ProfileRecord
from ktui.model.memory import Memory, Outcome
from ktui.model.run import Mode, Run, Status, Version
from ktui.profiles.records import Records
from ktui.project.config import CONFIG_NAME, Kernel, load_project, parse_project
from ktui.project.repository import GitState, Repository
from ktui.project.sources import Revision, WorkingTree, is_current
from ktui.runs.folder import RunFolder
from ktui.runs.start.spec_formats import is_program, take_spec
from ktui.runs.start.staging import Snapshot
from ktui.source.fingerprints import fingerprint


def keep_trailer(decision_id: str) -> str:
    """The line that marks a keep's commit. The log cannot name the commit that holds it."""
    return f"Ktui-Decision: {decision_id}"


@dataclass(frozen=True)
class KernelState:
    """A view at one moment. Each part is read when it is first asked for, and then kept."""

    kernel: Kernel
    memory: Memory

    @classmethod
    def of(cls, kernel: Kernel) -> "KernelState":
        return cls(kernel, read_memory(kernel.memory_path))

    @classmethod
    def glance(cls, kernel: Kernel) -> "KernelState":
        """With only the latest entries of a long log: for a first frame, and nothing else."""
        return cls(kernel, read_latest(kernel.memory_path))

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.kernel.root)

    @cached_property
    def git(self) -> GitState:
        return self.repository.state()

    @cached_property
    def candidate(self) -> Snapshot:
        kernel = self.kernel
        whole = Snapshot.take(
            kernel.root, kernel.file, kernel.function, kernel.sources, cuda=kernel.settings.cuda
        )
        # Ignored files and submodules are shared by both sides, and are never this kernel's.
        visible = {kernel.file, *self.repository.visible_files(*whole.source)}
        return replace(whole, source={p: text for p, text in whole.source.items() if p in visible})

    @cached_property
    def spec(self) -> Snapshot:
        kernel = self.kernel
        own = self.candidate.source if is_program(kernel.spec) else ()
        return take_spec(kernel.root, kernel.spec, kernel.overrides, own)

    def at(self, revision: str) -> Snapshot:
        """The kernel as a commit has it."""
        commit = self.repository.resolve(revision)
        if commit is None and self.git.head is None:
            raise InputError(
                tr(
                    "The repository has no commits yet, and the baseline comes from git. "
                    "Commit {file} first.",
                    file=self.kernel.file,
                )
            )
        if commit is None:
            raise InputError(tr("git has no commit {revision}.", revision=revision))
        kernel, tree = self.kernel, Revision(self.repository, commit)
        return Snapshot.take(
            kernel.root,
            kernel.file,
            self._function_in(tree),
            kernel.sources,
            tree,
            kernel.settings.cuda,
        )

    def _function_in(self, tree: Revision) -> str:
        """The entry function under the name that it had then, if it has since been renamed."""
        kernel = self.kernel
        if kernel.function not in re.findall(r"\w+", tree.text_of(kernel.file)):
            with suppress(InputError):
                return (
                    parse_project(kernel.root, tree.text_of(CONFIG_NAME))
                    .kernel(kernel.name)
                    .function
                )
        return kernel.function

    def _usable(self, commit: str | None) -> str | None:
        """The commit, if it survived any rebase and has the kernel under today's name."""
        return commit if commit and self.repository.has(commit, self.kernel.file) else None

    @cached_property
    def kept(self) -> Snapshot:
        """The version that the last decision left in place. Before any decision, HEAD."""
        commit = None
        for decision in reversed(self.memory.decisions):
            if decision.outcome is Outcome.KEEP and decision.id not in self.memory.voided:
                commit = self.repository.find_commit(keep_trailer(decision.id))
                break
            # A discard, a shelve and a voided keep all leave what they started from.
            if commit := decision.baseline_commit:
                break
        last = self.memory.last_keep
        if commit and last and last is not decision:
            # After a merge, the log may end with a discard from a branch that lacked the last keep.
            newer = self.repository.find_commit(keep_trailer(last.id))
            commit = newer if newer and self.repository.contains(newer, commit) else commit
        return self.at(self._usable(commit) or "HEAD")

    @cached_property
    def baseline(self) -> Snapshot:
        """What a benchmark compares the working tree with.

        The user's own commits under a hypothesis are work in progress. A colleague's move the
        baseline, so that the hypothesis neither takes the credit for them nor undoes them.
        """
        pinned = self.memory.hypothesis and self._usable(self.memory.hypothesis.baseline_commit)
        if not pinned:
            return self.kept
        return self.at(self.repository.last_foreign_commit(pinned, self.candidate.source) or pinned)

    @cached_property
    def start(self) -> Snapshot:
        """What a new hypothesis would start from.

        Commits made to the kernel outside ktui count as accepted. Otherwise a hypothesis would be
        credited with a colleague's change, and discarding it would undo that change.
        """
        kept = self.kept
        assert kept.revision
        untouched = kept.version().files == self.candidate.version().files
        paths = {*kept.source, *self.candidate.source}
        if untouched or not self.repository.committed_since(kept.revision.commit, paths):
            return kept
        return self.at("HEAD")

    @cached_property
    def changed_files(self) -> tuple[str, ...]:
        """Files that the kernel loads, on either side, whose content is not the baseline's."""
        before = self.baseline.revision
        assert before
        loaded = self.latest_run.candidate.files if self.latest_run else {}
        old, new = self.baseline.version().files, self.candidate.version().files
        unsure = [
            path
            for path in sorted({*old, *new, *loaded})
            if path not in old or old[path] != new.get(path)
        ]
        committed = before.hashes_of(unsure)
        differing = [path for path in unsure if committed[path] != self._hash_today(path)]
        visible = self.repository.visible_files(*differing) if differing else []
        return tuple(path for path in differing if path in visible or before.exists(path))

    @cached_property
    def contested(self) -> dict[str, str]:
        """Files that another kernel's open hypothesis may be changing too, and its name."""
        found: dict[str, str] = {}
        for other in load_project(self.kernel.root).kernels:
            with suppress(InputError):
                if (
                    other.name != self.kernel.name
                    and (theirs := KernelState.of(other)).memory.hypothesis
                ):
                    found |= dict.fromkeys(theirs.candidate.source, other.name)
        return found

    @cached_property
    def own_files(self) -> frozenset[str]:
        """What a decision may commit or restore: `sources` if that is set, else what is loaded."""
        kernel = self.kernel
        if kernel.sources:
            assert self.baseline.revision
            trees = WorkingTree(kernel.root), self.baseline.revision
            listed = {path for tree in trees for path in tree.matching(kernel.sources)}
        else:
            listed = {*self.candidate.source, *self.changed_files}
            listed -= {*kernel.other_entries, *self.contested, kernel.spec}
        return frozenset({kernel.file, *listed})

    @cached_property
    def own_spec_files(self) -> frozenset[str]:
        """The spec and the modules that only it imports, which a keep commits with the kernel."""
        others = {*self.kernel.other_entries, *self.contested, *self.candidate.source}
        imported = set(self.repository.visible_files(*self.spec.source)) - others
        return frozenset({self.kernel.spec, *imported})

    @cached_property
    def own_changes(self) -> tuple[str, ...]:
        return tuple(path for path in self.changed_files if path in self.own_files)

    @cached_property
    def patch(self) -> bytes:
        assert self.baseline.revision
        return self.repository.patch(self.baseline.revision.commit, self.own_changes)

    @cached_property
    def fingerprint(self) -> str | None:
        """What the edit does, whatever its formatting, comments and local names."""
        assert self.baseline.revision
        before, after = self.baseline.revision, WorkingTree(self.kernel.root)
        changes = {path: (before.text_of(path), after.text_of(path)) for path in self.own_changes}
        return fingerprint(changes)

    @cached_property
    def folders(self) -> list[RunFolder]:
        return RunFolder.all_in(self.kernel.runs_folder)

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """Finished runs, oldest first. A damaged record is reported when it is asked for by id."""
        found = []
        for folder in self.folders:
            try:
                found.append(folder.read())
            except InputError:
                continue
        return tuple(found)

    @cached_property
    def lineage(self) -> tuple[MeasuredDecision, ...]:
        """The measured decisions, oldest first."""
        return read_lineage(self.memory, {run.id: run for run in self.runs})

    @cached_property
    def profiles(self) -> tuple[ProfileRecord, ...]:
        """Oldest first."""
        return Records(self.kernel.profiles_folder).readable()

    def cited(self, typed_ids: Iterable[str]) -> list[Evidence]:
        """The runs and profiles that these ids name. An id that names none is left out."""
        recorded: tuple[Evidence, ...] = (*self.runs, *self.profiles)
        known = {each.id: each for each in recorded}
        return [known[found] for typed in typed_ids if (found := ids.resolve(typed, known))]

    @cached_property
    def running(self) -> RunFolder | None:
        unfinished = (each for each in reversed(self.folders) if not each.record.exists())
        return next((each for each in unfinished if each.is_running()), None)

    def folder(self, typed_id: str) -> RunFolder:
        run_id = ids.resolve(typed_id, (folder.id for folder in self.folders))
        if run_id is None:
            raise InputError(tr("{kernel} has no run {id}.", kernel=self.kernel.name, id=typed_id))
        return RunFolder(self.kernel.runs_folder / run_id)

    @cached_property
    def _today(self) -> tuple[Version, Version]:
        return self.candidate.version(), self.spec.version()

    @cached_property
    def _hash_today(self) -> Callable[[str], str | None]:
        """Hashes a file of the working tree, once: every run may list the same hundreds."""
        return cache(WorkingTree(self.kernel.root).hash_of)

    def is_of_today(self, run: Run) -> bool:
        """Whether the run's candidate and spec are what the working tree holds."""
        candidate, spec = self._today
        same_spec = run.spec.source_hash == spec.source_hash
        return same_spec and is_current(run.candidate, candidate, self._hash_today)

    def is_up_to_date(self, run: Run) -> bool:
        """Whether the run's baseline is today's as well."""
        same_baseline = (
            not run.baseline or run.baseline.source_hash == self.baseline.version().source_hash
        )
        return same_baseline and self.is_of_today(run)

    @cached_property
    def hypothesis_runs(self) -> list[Run]:
        """Runs under the open hypothesis. A passed check or a cancelled run tells nothing of it."""
        hypothesis = self.memory.hypothesis
        runs = (run for run in self.runs if hypothesis and run.hypothesis == hypothesis.id)
        return [run for run in runs if not run.cancelled and not _is_passed_check(run)]

    @cached_property
    def latest_run(self) -> Run | None:
        """The run that a decision on the open hypothesis would cite."""
        current = [run for run in self.hypothesis_runs if self.is_up_to_date(run)]
        return next(reversed(current or self.hypothesis_runs), None)

    @cached_property
    def wrong_run(self) -> Run | None:
        """A run in which today's source gave a wrong answer. A later pass does not undo a race."""
        wrong = (run for run in reversed(self.runs) if run.candidate_is_wrong)
        return next((run for run in wrong if self.is_of_today(run)), None)


def _is_passed_check(run: Run) -> bool:
    if run.mode is Mode.PROFILE:
        return not run.candidate_is_wrong
    return run.mode is Mode.CHECK and run.status is Status.PASS
