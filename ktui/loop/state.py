"""Where a kernel stands in the loop: its memory, its runs, and how its source has changed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.lineage import MeasuredDecision, read_lineage
from ktui.loop.versions import kept_commit, snapshot_at
from ktui.memory.store import read_latest, read_memory
from ktui.model import ids
from ktui.model.evidence import Evidence, ProfileRecord
from ktui.model.memory import Memory
from ktui.model.run import Mode, Run, Status, Version
from ktui.profiles.records import Records
from ktui.project.config import Kernel, load_project
from ktui.project.repository import GitState, Repository
from ktui.project.sources import Revision, WorkingTree, is_current
from ktui.runs.folder import RunFolder
from ktui.runs.start.spec_formats import is_program, take_spec
from ktui.runs.start.staging import Snapshot
from ktui.source.fingerprints import fingerprint


@dataclass(frozen=True)
class KernelState:
    """A kernel at one moment. Each part is read when it is first asked for, and then kept.

    It has three groups of parts: the versions of the source, the change between the baseline and
    the working tree, and the recorded runs and profiles.
    """

    kernel: Kernel
    memory: Memory

    @classmethod
    def of(cls, kernel: Kernel) -> "KernelState":
        """Read the kernel's memory file, and start from that."""
        return cls(kernel, read_memory(kernel.memory_path))

    @classmethod
    def glance(cls, kernel: Kernel) -> "KernelState":
        """Read only the latest entries of a long log. This serves a first frame, and no rule."""
        return cls(kernel, read_latest(kernel.memory_path))

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.kernel.root)

    @cached_property
    def git(self) -> GitState:
        return self.repository.state()

    # The versions of the source

    @cached_property
    def candidate(self) -> Snapshot:
        """The kernel as the working tree has it."""
        kernel = self.kernel
        whole = Snapshot.take(
            kernel.root, kernel.file, kernel.function, kernel.sources, cuda=kernel.settings.cuda
        )
        # Ignored files and submodules are shared by both sides, and are never this kernel's.
        visible = {kernel.file, *self.repository.visible_files(*whole.source)}
        source = {path: content for path, content in whole.source.items() if path in visible}
        return replace(whole, source=source)

    @cached_property
    def spec(self) -> Snapshot:
        """The spec as the working tree has it."""
        kernel = self.kernel
        kernel_files = self.candidate.source if is_program(kernel.spec) else ()
        return take_spec(kernel.root, kernel.spec, kernel.overrides, kernel_files)

    def at(self, revision: str) -> Snapshot:
        """Take the kernel as a git revision has it."""
        return snapshot_at(self.kernel, self.repository, revision)

    @cached_property
    def kept(self) -> Snapshot:
        """The version that the last decision left in place. Before any decision, HEAD."""
        commit = kept_commit(self.memory, self.repository)
        if commit and self._has_the_kernel(commit):
            return self.at(commit)
        return self.at("HEAD")

    @cached_property
    def baseline(self) -> Snapshot:
        """The version that a benchmark compares the working tree with.

        The user's own commits under a hypothesis are work in progress. A colleague's move the
        baseline, so that the hypothesis neither takes the credit for them nor undoes them.
        """
        hypothesis = self.memory.hypothesis
        opened_at = hypothesis.baseline_commit if hypothesis else None
        if not opened_at or not self._has_the_kernel(opened_at):
            return self.kept
        by_a_colleague = self.repository.last_foreign_commit(opened_at, self.candidate.source)
        return self.at(by_a_colleague or opened_at)

    @cached_property
    def start(self) -> Snapshot:
        """The version that a new hypothesis would start from.

        Commits made to the kernel outside ktui count as accepted. Otherwise a hypothesis would be
        credited with a colleague's change, and discarding it would undo that change.
        """
        kept = self.kept
        assert kept.revision
        if kept.version().files == self.candidate.version().files:
            return kept
        paths = {*kept.source, *self.candidate.source}
        if self.repository.committed_since(kept.revision.commit, paths):
            return self.at("HEAD")
        return kept

    def _has_the_kernel(self, commit: str) -> bool:
        """Whether the commit survived any rebase, and has the kernel under today's name."""
        return self.repository.has(commit, self.kernel.file)

    @property
    def _baseline_tree(self) -> Revision:
        assert self.baseline.revision
        return self.baseline.revision

    # The change since the baseline

    @cached_property
    def changed_files(self) -> tuple[str, ...]:
        """The files that the kernel loads, on either side, whose content is not the baseline's."""
        tree = self._baseline_tree
        old, new = self.baseline.version().files, self.candidate.version().files
        loaded_at_run_time = self.latest_run.candidate.files if self.latest_run else {}
        known_alike = {path for path in old if old[path] == new.get(path)}
        suspects = sorted({*old, *new, *loaded_at_run_time} - known_alike)
        committed = tree.hashes_of(suspects)
        differing = [path for path in suspects if committed[path] != self._hash_today(path)]
        if not differing:
            return ()
        visible = self.repository.visible_files(*differing)
        return tuple(path for path in differing if path in visible or tree.exists(path))

    @cached_property
    def contested(self) -> dict[str, str]:
        """The files that another kernel's open hypothesis may be changing, each with its name."""
        owners: dict[str, str] = {}
        for other in load_project(self.kernel.root).kernels:
            if other.name == self.kernel.name:
                continue
            # Another kernel's broken files are reported when that kernel is opened.
            with suppress(InputError):
                theirs = KernelState.of(other)
                if theirs.memory.hypothesis:
                    owners |= dict.fromkeys(theirs.candidate.source, other.name)
        return owners

    @cached_property
    def own_files(self) -> frozenset[str]:
        """What a decision may commit or restore: `sources` if that is set, else what is loaded."""
        kernel = self.kernel
        if kernel.sources:
            listed_then = self._baseline_tree.matching(kernel.sources)
            listed_today = WorkingTree(kernel.root).matching(kernel.sources)
            return frozenset({kernel.file, *listed_then, *listed_today})
        loaded = {*self.candidate.source, *self.changed_files}
        of_others = {*kernel.other_entries, *self.contested, kernel.spec}
        return frozenset({kernel.file, *(loaded - of_others)})

    @cached_property
    def own_spec_files(self) -> frozenset[str]:
        """The spec and the modules that only it imports, which a keep commits with the kernel."""
        of_others = {*self.kernel.other_entries, *self.contested, *self.candidate.source}
        imported = set(self.repository.visible_files(*self.spec.source))
        return frozenset({self.kernel.spec, *(imported - of_others)})

    @cached_property
    def own_changes(self) -> tuple[str, ...]:
        """The changed files that are this kernel's to commit or restore."""
        return tuple(path for path in self.changed_files if path in self.own_files)

    @cached_property
    def patch(self) -> bytes:
        """Those changes, as git's diff against the baseline."""
        return self.repository.patch(self._baseline_tree.commit, self.own_changes)

    @cached_property
    def fingerprint(self) -> str | None:
        """A digest of what the edit does, whatever its formatting, comments and local names."""
        before, after = self._baseline_tree, WorkingTree(self.kernel.root)
        changes = {path: (before.text_of(path), after.text_of(path)) for path in self.own_changes}
        return fingerprint(changes)

    # The runs and profiles

    @cached_property
    def folders(self) -> list[RunFolder]:
        """The folder of every run, finished or not, oldest first."""
        return RunFolder.all_in(self.kernel.runs_folder)

    def folder(self, typed_id: str) -> RunFolder:
        """Find a run's folder by its id, whole or short."""
        run_id = ids.resolve(typed_id, (folder.id for folder in self.folders))
        if run_id is None:
            raise InputError(tr("{kernel} has no run {id}.", kernel=self.kernel.name, id=typed_id))
        return RunFolder(self.kernel.runs_folder / run_id)

    @cached_property
    def running(self) -> RunFolder | None:
        """The run that is going, if there is one."""
        for folder in reversed(self.folders):
            if not folder.record.exists() and folder.is_running():
                return folder
        return None

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """The finished runs, oldest first. A damaged record is reported when asked for by id."""
        finished = []
        for folder in self.folders:
            with suppress(InputError):
                finished.append(folder.read())
        return tuple(finished)

    @cached_property
    def lineage(self) -> tuple[MeasuredDecision, ...]:
        """The measured decisions, oldest first."""
        return read_lineage(self.memory, {run.id: run for run in self.runs})

    @cached_property
    def profiles(self) -> tuple[ProfileRecord, ...]:
        """The recorded profiles, oldest first."""
        return Records(self.kernel.profiles_folder).readable()

    def cited(self, typed_ids: Iterable[str]) -> list[Evidence]:
        """Find the runs and profiles that these ids name. An id that names none is left out."""
        recorded: tuple[Evidence, ...] = (*self.runs, *self.profiles)
        by_id = {each.id: each for each in recorded}
        whole_ids = (ids.resolve(typed, by_id) for typed in typed_ids)
        return [by_id[whole] for whole in whole_ids if whole]

    def is_of_today(self, run: Run) -> bool:
        """Whether the run's candidate and spec are what the working tree holds."""
        candidate, spec = self._versions_today
        if run.spec.source_hash != spec.source_hash:
            return False
        return is_current(run.candidate, candidate, self._hash_today)

    def is_up_to_date(self, run: Run) -> bool:
        """Whether the run's candidate, spec and baseline are all today's."""
        if run.baseline and run.baseline.source_hash != self.baseline.version().source_hash:
            return False
        return self.is_of_today(run)

    @cached_property
    def hypothesis_runs(self) -> list[Run]:
        """The runs that tell something of the open hypothesis, oldest first."""
        hypothesis = self.memory.hypothesis
        if hypothesis is None:
            return []
        return [run for run in self.runs if run.hypothesis == hypothesis.id and _has_news(run)]

    @cached_property
    def latest_run(self) -> Run | None:
        """The run that a decision would cite: the last that is up to date, or else the last."""
        up_to_date = [run for run in self.hypothesis_runs if self.is_up_to_date(run)]
        runs = up_to_date or self.hypothesis_runs
        return runs[-1] if runs else None

    @cached_property
    def wrong_run(self) -> Run | None:
        """A run in which today's source gave a wrong answer. A later pass does not undo a race."""
        for run in reversed(self.runs):
            if run.candidate_is_wrong and self.is_of_today(run):
                return run
        return None

    @cached_property
    def _versions_today(self) -> tuple[Version, Version]:
        return self.candidate.version(), self.spec.version()

    @cached_property
    def _hash_today(self) -> Callable[[str], str | None]:
        """Hashes a file of the working tree, once: every run may list the same hundreds."""
        return cache(WorkingTree(self.kernel.root).hash_of)


def _has_news(run: Run) -> bool:
    """A cancelled run says nothing of a hypothesis, and a check or a profile only if it fails."""
    if run.cancelled:
        return False
    if run.mode is Mode.PROFILE:
        return run.candidate_is_wrong
    if run.mode is Mode.CHECK:
        return run.status is not Status.PASS
    return True
