"""A decision that makes a commit: a keep, or the undoing of one. It counts once that exists."""

from collections.abc import Collection
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.edits.steps import JournalStep, blobs_of, ids_of, journal_path
from ktui.loop.versions import keep_trailer
from ktui.model.memory import Outcome
from ktui.project import commits
from ktui.project.commits import Blobs
from ktui.project.config import Kernel
from ktui.project.contents import read_content
from ktui.project.repository import Repository
from ktui.project.roots import repository_root


def staged_ref(decision_id: str) -> str:
    """The git ref that saves staged text which a decision's commit would overwrite."""
    return f"refs/ktui/staged/{decision_id}"


def _aside_ref(decision_id: str) -> str:
    """The git ref of a keep's commit that is on no branch."""
    return f"refs/ktui/{decision_id}"


def records_of(kernel: Kernel, repository: Repository) -> list[str]:
    """The kernel's records that git does not ignore. Other files may lie in its folder too."""
    folder = kernel.folder.relative_to(kernel.root)
    return [path for path in repository.visible_files(str(folder)) if kernel.is_record(path)]


def only_staged(repository: Repository, staged: Blobs) -> Blobs:
    """The staged files whose text is not in the working tree, and so is nowhere else."""
    return {
        path: blob
        for path, blob in staged.items()
        if blob and blob != repository.store(path, read_content(repository.root / path))
    }


def save_staged(repository: Repository, staged: Blobs, decision_id: str) -> None:
    """Record staged text as a commit on top of HEAD, which only a ref leads to."""
    if not staged:
        return
    with commits.scratch_index(repository, "HEAD", staged) as index:
        message = "What was staged before a decision\n"
        commits.commit_aside(repository, index, message, staged_ref(decision_id))


def commit(
    kernel: Kernel,
    repository: Repository,
    step: JournalStep,
    records: Collection[str],
    message: str,
) -> str:
    """Commit the step's sources, with these records as the working tree has them."""

    def attempt() -> str:
        with commits.scratch_index(
            repository, step.start, blobs_of(step.sources), records
        ) as index:
            if step.effect and step.effect.commits:
                # An undo puts back what was committed before. Like `git revert`, it needs no check.
                is_checked = step.outcome is not Outcome.VOID
                return commits.commit_index(repository, index, message, is_checked=is_checked)
            return commits.commit_aside(repository, index, message, _aside_ref(step.decision))

    def stamps() -> list[int]:
        paths = (kernel.root / path for path in records)
        return [path.lstat().st_mtime_ns for path in paths if path.exists()]

    before = stamps()
    try:
        return attempt()
    except InputError:
        # A hook that reformats a file then fails, and passes the file as it has left it.
        if stamps() == before or repository.resolve("HEAD") != step.start:
            raise
    return attempt()


def find_commit(repository: Repository, step: JournalStep, made: str | None) -> str | None:
    """The step's commit, if it exists. `made` serves where a hook has rewritten the message."""
    return repository.find_commit_since(step.start, keep_trailer(step.decision)) or made


def take_back_if_altered(
    kernel: Kernel, repository: Repository, step: JournalStep, commit: str
) -> str | None:
    """Drop a commit that is not what the step meant it to be, and say why."""
    why = _alteration(kernel, repository, step, commit)
    return why if why and commits.take_back(repository, commit, _aside_ref(step.decision)) else None


def _alteration(
    kernel: Kernel, repository: Repository, step: JournalStep, commit: str
) -> str | None:
    held = repository.blobs(commit)
    held_ids = ids_of({path: held.get(path) for path in step.sources})
    rewritten = [path for path in step.sources if held_ids[path] != step.sources[path]]
    if _overtook_another(repository, step, commit):
        return tr("Another commit was made at the same moment. Nothing was decided. Try again.")
    if swept := _swept_in(kernel, repository, step, commit, rewritten):
        return tr(
            "A git hook added edits to {files} that are no part of the change, so the commit was "
            "taken back. Commit or stash those edits, or take them in, then keep again.",
            files=", ".join(swept),
        )
    if rewritten:
        return tr(
            "{files} changed during the commit, as a git hook may do, and is no longer what was "
            "measured. The commit was taken back. Benchmark again, then keep.",
            files=", ".join(rewritten),
        )
    return None


def _swept_in(
    kernel: Kernel, repository: Repository, step: JournalStep, commit: str, rewritten: list[str]
) -> list[str]:
    """The files in which the commit has a person's other work. What a hook has written may stay."""
    whole = Repository(repository_root(kernel.root) or kernel.root)
    own = {repository.prefix + path for path in step.sources if path not in rewritten}
    swept = []
    for path in whole.differences(f"{commit}^", commit).keys() - own:
        within = path.removeprefix(repository.prefix)
        if within in step.partial or not (
            kernel.is_record(within) or _is_newer_than_the_step(kernel, whole.root / path)
        ):
            swept.append(path)
    return sorted(swept)


def _is_newer_than_the_step(kernel: Kernel, path: Path) -> bool:
    return path.exists() and path.lstat().st_mtime_ns >= journal_path(kernel).stat().st_mtime_ns


def _overtook_another(repository: Repository, step: JournalStep, commit: str) -> bool:
    """Whether it has files as the step found them, on top of a commit that had changed them."""
    parent = repository.resolve(f"{commit}^")
    if parent in (None, step.start):
        return False
    assert parent
    theirs = repository.differences(step.start, parent)
    return not theirs.keys() <= repository.differences(step.start, commit).keys()


def forget_staged(repository: Repository, step: JournalStep) -> None:
    """Delete the copy of what was staged, if the index still has it."""
    if step.staged and ids_of(commits.staged(repository, step.staged)) == step.staged:
        repository.run("update-ref", "-d", staged_ref(step.decision))
